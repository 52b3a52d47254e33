/* Attention and its rotary positions, as FlashAttention defines them, in PyTorch's order of axes.
 */
#include "daemon/ops/models/models.h"

#include <inttypes.h>
#include <math.h>

#define SCALE(...)                                                                                 \
    {                                                                                              \
        "scale", "softmax_scale sm_scale", KV_PARAM_REAL, 0,                                       \
            "What the scores are multiplied by; 0 means 1 / sqrt(d)", KV_POINTS(__VA_ARGS__)       \
    }
#define SOFTCAP(...)                                                                               \
    {                                                                                              \
        "softcap", NULL, KV_PARAM_REAL, 0,                                                         \
            "Unless 0, a scaled score becomes softcap * tanh(score / softcap)",                    \
            KV_POINTS(__VA_ARGS__)                                                                 \
    }
#define WINDOW_LEFT(...)                                                                           \
    {                                                                                              \
        "window_left", NULL, KV_PARAM_INTEGER, -1,                                                 \
            "How many keys a query sees before its own; -1 means all", KV_POINTS(__VA_ARGS__)      \
    }

static bool check_paged_params(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return kv_param_is_within("scale", params[0], 0, INFINITY, error) &&
           kv_param_is_within("softcap", params[1], 0, INFINITY, error) &&
           kv_param_is_within("window_left", params[2], -1, INT32_MAX, error);
}

static bool check_attention_params(const kv_number *params, kv_dtype dtype, kv_error *error) {
    return check_paged_params(params, dtype, error) &&
           kv_param_is_within("window_right", params[3], -1, INT32_MAX, error);
}

static bool check_heads(int64_t heads, int64_t shared, kv_error *error) {
    return (shared > 0 && heads % shared == 0) ||
           kv_invalid(error, "/shapes",
                      "h must be a multiple of h_kv, but they are %" PRId64 " and %" PRId64, heads,
                      shared);
}

static bool check_attention_shapes(const kv_spec *spec, kv_error *error) {
    return check_heads(spec->inputs[0].shape.extents[1], spec->inputs[1].shape.extents[1], error);
}

static bool check_paged_shapes(const kv_spec *spec, kv_error *error) {
    return check_heads(spec->inputs[0].shape.extents[1], spec->inputs[1].shape.extents[2], error);
}

static const kv_signature attention = {
    KV_TENSORS(3, {"q", .shape = "b h n d"}, {"k", .shape = "b h_kv m d"},
               {"v", .shape = "b h_kv m d"},
               {"kv_lengths", "b", KV_INDEX_DTYPE, KV_INDEX, .range = {"0", "m + 1"}},
               {"q_lengths", "b", KV_INDEX_DTYPE, KV_INDEX, .range = {"0", "n + 1"}},
               {"bias", "b h n m", .dtype = KV_WIDENED}),
    KV_TENSORS(1, {"y", "b h n d", .dtype = KV_WIDENED}, {"lse", "b h n", .dtype = KV_STATISTIC}),
    .usual_rank = 4};

static const kv_signature paged_attention = {
    KV_TENSORS(5, {"q", .shape = "b h d"}, {"k_cache", .shape = "pages page h_kv d"},
               {"v_cache", .shape = "pages page h_kv d"},
               {"page_table", "b slots", KV_INDEX_DTYPE, KV_INDEX, .range = {"0", "pages"}},
               {"kv_lengths", "b", KV_INDEX_DTYPE, KV_INDEX, .range = {"0", "slots * page + 1"}}),
    KV_TENSORS(1, {"y", "b h d", .dtype = KV_WIDENED}, {"lse", "b h", .dtype = KV_STATISTIC}),
    .usual_rank = 3};

static const kv_signature rope = {
    KV_TENSORS(3, {"x", .shape = "b h n d"},
               {"cos", "n d/2", KV_WIDENED, .range = {"-1", "1"}, .is_constant = true},
               {"sin", "n d/2", KV_WIDENED, .range = {"-1", "1"}, .is_constant = true}),
    KV_TENSORS(1, {"y", "b h n d", .dtype = KV_WIDENED}), .usual_rank = 4};

const kv_op kv_attention_ops[] = {
    {.name = "attention",
     .aliases = "scaled_dot_product_attention sdpa flash_attention",
     .meaning = "softmax(q k^T * scale + bias) v over the keys that each query sees. A query that "
                "sees none gives zeros, and an lse of -inf",
     .signature = &attention,
     .dtypes = KV_FLOATS,
     .params = {SCALE(0, 0, 0.3, 0, 0, 0, 0, 0.125, 1),
                SOFTCAP(0, 0, 0, 0, 0, 0, 2, 30, 0),
                WINDOW_LEFT(-1, -1, -1, 16, 5, 0, -1, 40, -1),
                {"window_right", NULL, KV_PARAM_INTEGER, -1,
                 "How many keys a query sees after its own; -1 means all",
                 KV_POINTS(-1, -1, -1, -1, 3, 9, -1, 2, 0)},
                {"causal", "is_causal", KV_PARAM_BOOLEAN, 0,
                 "Whether a query sees no key after its own", KV_POINTS(1, 1, 0, 1, 0, 0, 0, 1, 0)},
                {"bottom_right", NULL, KV_PARAM_BOOLEAN, 0,
                 "Whether the last query's own key is the last, as in FlashAttention; otherwise "
                 "the first query's is the first, as in PyTorch",
                 KV_POINTS(0, 1, 0, 1, 1, 0, 0, 0, 1)}},
     .check_params = check_attention_params,
     .check_shapes = check_attention_shapes,
     .steps =
         KV_STEP_LIST("keys = minimum(default(kv_lengths, full(1, m)), m)[:, None, None, None]",
                      "queries = minimum(default(q_lengths, full(1, n)), n)[:, None, None, None]",
                      "own = arange(n)[:, None] + where(bottom_right, keys - queries, 0)",
                      "first = where(window_left < 0, 0, own - window_left)",
                      "last = where(causal, own, where(window_right < 0, m, own + window_right))",
                      "last = where(arange(n)[:, None] < queries, minimum(last, keys - 1), -1)",
                      "visible = (arange(m) >= first) & (arange(m) <= last)",
                      "has_bias = ndim(default(bias, 0)) > 0",
                      "visible = where(has_bias, visible & (default(bias, 0) != -inf), visible)",
                      "sees_any = any(visible, -1, true)",
                      "scores = cast(q, accumulator) @ mT(repeat(k, h // h_kv, 1))",
                      "scores = scores * where(scale == 0, shape(q, -1) ** -0.5, scale)",
                      "scores = where(softcap == 0, scores, softcap * tanh(scores / softcap))",
                      "scores = where(has_bias, scores + default(bias, 0), scores)",
                      "scores = where(visible, scores, where(sees_any, -inf, 0.0))",
                      "weights = cast(cast(softmax(scores), dtype(q)), accumulator)",
                      "y = where(sees_any, weights @ repeat(v, h // h_kv, 1), 0)",
                      "lse = where(sees_any[..., 0], logsumexp(scores, -1), -inf)")},
    {.name = "paged_attention",
     .meaning = "Attention of each sequence's newest query, over keys and values that lie in the "
                "pages that its row of page_table lists",
     .signature = &paged_attention,
     .dtypes = KV_FLOATS,
     .params = {SCALE(0.3, 0, 0, 0.125), SOFTCAP(0, 2, 0, 30), WINDOW_LEFT(-1, -1, 5, 40)},
     .check_params = check_paged_params,
     .check_shapes = check_paged_shapes,
     .steps = KV_STEP_LIST(
         "k = swapaxes(flatten(take(k_cache, page_table), 1, 2), 1, 2)",
         "v = swapaxes(flatten(take(v_cache, page_table), 1, 2), 1, 2)",
         ("y, lse = attention(q[:, :, None], k, v, kv_lengths, scale=scale, softcap=softcap, "
          "window_left=window_left, bottom_right=true)"),
         "y = y[:, :, 0]", "lse = lse[:, :, 0]")},
    {.name = "rope",
     .aliases = "rotary_embedding apply_rotary_emb",
     .meaning = "Rotates pairs of each position's elements by that position's angles",
     .signature = &rope,
     .dtypes = KV_FLOATS,
     .params = {{"interleaved", NULL, KV_PARAM_BOOLEAN, 0,
                 "Whether a pair is two neighbours, as in GPT-J; otherwise its elements are d / 2 "
                 "apart, as in Llama",
                 KV_POINTS(1)}},
     .steps = KV_STEP_LIST("a = where(interleaved, x[..., 0::2], x[..., :d // 2])",
                           "b = where(interleaved, x[..., 1::2], x[..., d // 2:])",
                           "pairs = [a * cos - b * sin, b * cos + a * sin]",
                           "y = flatten(stack(pairs, where(interleaved, -1, -2)), -2)")},
    {0}};
