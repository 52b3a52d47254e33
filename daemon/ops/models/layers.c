/* The layers around attention: gates, norms, projections and lookups. */
#include "daemon/ops/models/models.h"

#include <inttypes.h>
#include <math.h>

#define EPS(usual)                                                                                 \
    {                                                                                              \
        "eps", "epsilon", KV_PARAM_REAL, usual, "Added under the square root",                     \
            KV_POINTS(1e-12, 1e-3, 0.25)                                                           \
    }

static bool check_eps(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return kv_param_is_within("eps", params[0], 0, INFINITY, error);
}

static bool check_group_norm(const kv_number *params, kv_dtype dtype, kv_error *error) {
    return check_eps(params, dtype, error) &&
           kv_param_is_within("groups", params[1], 1, 1 << 20, error);
}

static bool check_groups(const kv_spec *spec, kv_error *error) {
    int64_t channels = spec->inputs->shape.extents[1], groups = spec->params[1].integer;
    return channels % groups == 0 ||
           kv_invalid(error, "/shapes/0",
                      "%" PRId64 " channels don't divide into %" PRId64 " groups", channels,
                      groups);
}

static bool check_batch_norm(const kv_number *params, kv_dtype dtype, kv_error *error) {
    return check_eps(params, dtype, error) &&
           kv_param_is_within("momentum", params[1], 0, 1, error);
}

static bool check_routing(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return kv_param_is_within("k", params[0], 1, 1 << 20, error);
}

#define AFFINE                                                                                     \
    {"weight", "c", .dtype = KV_WIDENED}, {                                                        \
        "bias", "c", .dtype = KV_WIDENED                                                           \
    }

static const kv_signature group_norm = {KV_TENSORS(1, {"x", .shape = "b c n"}, AFFINE),
                                        KV_TENSORS(1, {"y", "b c n", .dtype = KV_WIDENED}),
                                        .usual_rank = 3};

static const kv_signature batch_norm = {
    KV_TENSORS(3, {"x", .shape = "b c n"}, {"running_mean", "c", KV_STATISTIC, .is_constant = true},
               {"running_var", "c", KV_STATISTIC, KV_POSITIVE, .is_constant = true}, AFFINE),
    KV_TENSORS(1, {"y", "b c n", .dtype = KV_WIDENED}, {"new_mean", "c", .dtype = KV_STATISTIC},
               {"new_var", "c", KV_STATISTIC, .domain = KV_POSITIVE}),
    .usual_rank = 3};

static const kv_signature linear = {
    KV_TENSORS(2, {"x", .shape = "batch... k"}, {"weight", .shape = "n k"},
               {"bias", "n", .dtype = KV_WIDENED}),
    KV_TENSORS(1, {"y", "batch... n", .dtype = KV_WIDENED}), .usual_rank = 2};

static const kv_signature embedding = {
    KV_TENSORS(2, {"indices", "batch... n", KV_INDEX_DTYPE, KV_INDEX, .range = {"0", "vocabulary"}},
               {"weight", .shape = "vocabulary d"}),
    KV_TENSORS(1, {"y", "batch... n d", .dtype = KV_WIDENED}), .usual_rank = 1};

static const kv_signature routing = {
    KV_TENSORS(1, {"logits", .shape = "batch... experts"}),
    KV_TENSORS(2, {"weights", .dtype = KV_STATISTIC},
               {"chosen", NULL, KV_INDEX_DTYPE, .domain = KV_INDEX}),
    .usual_rank = 2};

static const kv_signature gating = {
    KV_TENSORS(2, {"gate", .shape = "batch... n"}, {"up", .shape = "batch... n"}),
    KV_TENSORS(1, {"y", "batch... n", .dtype = KV_WIDENED}), .usual_rank = 2};

static const kv_signature add_rms_norm = {KV_TENSORS(3, {"x", .shape = "batch... n"},
                                                     {"residual", .shape = "batch... n"},
                                                     {"weight", "n", .dtype = KV_WIDENED}),
                                          KV_TENSORS(2, {"y", "batch... n", .dtype = KV_WIDENED},
                                                     {"total", "batch... n", .dtype = KV_WIDENED}),
                                          .usual_rank = 2};

const kv_op kv_layer_ops[] = {
    {.name = "swiglu",
     .aliases = "silu_and_mul",
     .meaning = "silu(gate) * up",
     .signature = &gating,
     .dtypes = KV_FLOATS,
     .steps = KV_STEP_LIST("y = silu(gate) * up")},
    {.name = "geglu",
     .aliases = "gelu_and_mul",
     .meaning = "gelu(gate) * up",
     .signature = &gating,
     .dtypes = KV_FLOATS,
     .params = {{"approximate", NULL, KV_PARAM_BOOLEAN, 0, "Whether gelu_tanh stands for gelu",
                 KV_POINTS(1)}},
     .steps = KV_STEP_LIST("y = where(approximate, gelu_tanh(gate), gelu(gate)) * up")},
    {.name = "add_rms_norm",
     .aliases = "fused_add_rms_norm",
     .meaning = "The rms_norm of x + residual, and that sum",
     .signature = &add_rms_norm,
     .dtypes = KV_FLOATS,
     .params = {EPS(1e-6)},
     .check_params = check_eps,
     .steps = KV_STEP_LIST("total = x + residual", "y = rms_norm(total, weight, eps)")},
    {.name = "group_norm",
     .aliases = "groupnorm",
     .meaning =
         "Normalises each group of channels in each sample; n stands for all the spatial axes",
     .signature = &group_norm,
     .dtypes = KV_FLOATS,
     .params = {EPS(1e-5),
                {"groups", "num_groups", KV_PARAM_INTEGER, 1, "How many groups the channels form",
                 KV_POINTS(2, 3, 4, 2, 8, 32)}},
     .usual_setting = 4,
     .check_params = check_group_norm,
     .check_shapes = check_groups,
     .steps = KV_STEP_LIST(
         "wide = cast(x, accumulator)",
         "variance, centre = var_mean(reshape(wide, b, groups, c // groups * n), -1, true, 0)",
         "rstd = repeat(rsqrt(variance + eps), c // groups, 1)",
         "scale = rstd * default(weight, ones(1))[:, None]",
         "shift = default(bias, zeros(1))[:, None] - repeat(centre, c // groups, 1) * scale",
         "y = cast(wide * scale + shift, dtype(x))")},
    {.name = "batch_norm",
     .aliases = "batchnorm",
     .meaning = "Normalises each channel, and may give its next running statistics; n stands for "
                "all the spatial axes",
     .signature = &batch_norm,
     .dtypes = KV_FLOATS,
     .params = {EPS(1e-5),
                {"momentum", NULL, KV_PARAM_REAL, 0.1,
                 "The batch's share of the next running statistics",
                 KV_POINTS(0.1, 0.5, 0.1, 0.1, 1)},
                {"training", NULL, KV_PARAM_BOOLEAN, 0,
                 "Whether it uses the batch's statistics, and not the running ones",
                 KV_POINTS(1, 1, 0, 1, 1)}},
     .check_params = check_batch_norm,
     .steps = KV_STEP_LIST(
         "wide = cast(x, accumulator)", "variance, centre = var_mean(wide, [0, 2], false, 0)",
         "scale = rsqrt(cast(where(training, variance, running_var), accumulator) + eps) * "
         "default(weight, 1)",
         "shift = default(bias, 0) - where(training, centre, running_mean) * scale",
         "y = cast(wide * scale[:, None] + shift[:, None], dtype(x))",
         "unbiased = variance * (b * n / (b * n - 1))",
         "new_mean = where(training, (1 - momentum) * running_mean + momentum * centre, "
         "running_mean)",
         "new_var = where(training, (1 - momentum) * running_var + momentum * unbiased, "
         "running_var)")},
    {.name = "linear",
     .meaning = "x times the transpose of weight, plus an optional bias",
     .signature = &linear,
     .dtypes = KV_FLOATS,
     .steps = KV_STEP_LIST("y = linear(x, weight, bias)")},
    {.name = "embedding",
     .meaning = "The row of weight that each index names",
     .signature = &embedding,
     .dtypes = KV_FLOATS,
     .steps = KV_STEP_LIST("y = take(weight, indices)")},
    {.name = "moe_route",
     .aliases = "topk_softmax",
     .meaning = "Each token's k greatest softmax weights, the greatest first, and their experts",
     .signature = &routing,
     .dtypes = KV_FLOATS,
     .params = {{"k", "top_k", KV_PARAM_INTEGER, 2, "How many experts each token goes to",
                 KV_POINTS(2, 1, 4, 8, 6)},
                {"renormalize", NULL, KV_PARAM_BOOLEAN, 0,
                 "Whether the chosen weights are scaled to add up to 1", KV_POINTS(1, 0, 0, 1, 1)}},
     .check_params = check_routing,
     .alternatives_note = "Any order among equal weights",
     .steps =
         KV_STEP_LIST("weights, chosen = topk(softmax(cast(logits, accumulator)), k)",
                      "weights = where(renormalize, weights / sum(weights, -1, true), weights)")},
    {0}};
