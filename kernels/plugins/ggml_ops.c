#include "kernels/plugins/ggml_ops.h"

#include <math.h>
#include <string.h>

typedef kv_ggml_tensor tensor;

/* NaN if the call has none of that name. */
static double param(const kv_ggml_work *work, const char *name) {
    for (int i = 0; i < work->call->param_count; i++)
        if (strcmp(work->call->params[i].name, name) == 0)
            return work->call->params[i].value;
    return NAN;
}

static tensor *decline(kv_ggml_work *work, const char *reason) {
    kv_ggml_refuse(work->call, KEVAL_UNSUPPORTED, "%s", reason);
    return NULL;
}

static tensor *dense(kv_ggml_work *work, tensor *x) {
    return ggml_is_contiguous(x) ? x : ggml_cont(work->context, x);
}

/* Most kernels take rows with gaps between them, and nothing looser. */
static tensor *rows(kv_ggml_work *work, tensor *x) {
    return ggml_is_contiguous_1(x) && !ggml_is_transposed(x) ? x : dense(work, x);
}

static tensor *as_float32(kv_ggml_work *work, tensor *x) {
    return x->type == GGML_TYPE_F32 ? x : ggml_cast(work->context, x, GGML_TYPE_F32);
}

/* ggml broadcasts only one of an op's operands. This spreads the other, from an axis on. */
static tensor *spread(kv_ggml_work *work, tensor *x, const tensor *other, int first_axis) {
    int64_t extents[GGML_MAX_DIMS];
    for (int axis = 0; axis < GGML_MAX_DIMS; axis++)
        extents[axis] = axis >= first_axis && x->ne[axis] == 1 ? other->ne[axis] : x->ne[axis];
    return memcmp(extents, x->ne, sizeof extents) == 0
               ? x
               : ggml_repeat_4d(work->context, x, extents[0], extents[1], extents[2], extents[3]);
}

static tensor *build_unary(kv_ggml_work *work, const kv_ggml_op *op) {
    return op->unary(work->context, dense(work, work->inputs[0]));
}

static tensor *build_elu(kv_ggml_work *work, const kv_ggml_op *op) {
    return param(work, "alpha") == 1 ? build_unary(work, op) : decline(work, "ggml's alpha is 1");
}

static tensor *build_softplus(kv_ggml_work *work, const kv_ggml_op *op) {
    return param(work, "beta") == 1 && param(work, "threshold") == 20
               ? build_unary(work, op)
               : decline(work, "ggml's beta is 1, and its threshold 20");
}

static tensor *build_leaky_relu(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    return ggml_leaky_relu(work->context, dense(work, work->inputs[0]),
                           (float)param(work, "negative_slope"), false);
}

static tensor *build_cast(kv_ggml_work *work, const kv_ggml_op *op) {
    enum ggml_type type = work->output->type;
    if (!(op->types >> type & 1) && !ggml_is_quantized(type))
        return decline(work, "ggml.so casts only between floats");
    return work->inputs[0]; /* it is converted on its way to the output */
}

static tensor *build_dequantize(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    return as_float32(work, work->inputs[0]);
}

static tensor *build_binary(kv_ggml_work *work, const kv_ggml_op *op) {
    tensor *a = work->inputs[0], *b = work->inputs[1];
    if (a->type != b->type)
        return decline(work, "ggml.so takes operands of one dtype");
    return op->binary(work->context, spread(work, a, b, 0), b);
}

static tensor *build_along_rows(kv_ggml_work *work, const kv_ggml_op *op) {
    double axis = param(work, "axis");
    return axis == -1 || axis == work->call->inputs->ndim - 1
               ? build_unary(work, op)
               : decline(work, "ggml works along the last axis");
}

/* Backends may fuse the norm with what follows it, as they do in a model. */
static tensor *with_weights(kv_ggml_work *work, tensor *y) {
    if (work->inputs[1])
        y = ggml_mul(work->context, y, work->inputs[1]);
    return work->inputs[2] ? ggml_add(work->context, y, work->inputs[2]) : y;
}

static tensor *build_layer_norm(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    return with_weights(work, ggml_norm(work->context, work->inputs[0], (float)param(work, "eps")));
}

static tensor *build_rms_norm(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    return with_weights(work,
                        ggml_rms_norm(work->context, work->inputs[0], (float)param(work, "eps")));
}

static tensor *build_gate(kv_ggml_work *work, const kv_ggml_op *op) {
    tensor *gate = rows(work, work->inputs[0]), *up = rows(work, work->inputs[1]);
    if (!ggml_are_same_shape(gate, up) || gate->type != up->type)
        return decline(work, "ggml's gates take operands of one shape and dtype");
    return (param(work, "approximate") == 1 ? ggml_geglu_split : op->binary)(work->context, gate,
                                                                             up);
}

/* x times the transpose of w. Activations are float32 in a model, whatever the weights are. */
static tensor *multiply(kv_ggml_work *work, tensor *x, tensor *w) {
    x = spread(work, as_float32(work, rows(work, x)), w, 2);
    tensor *y = ggml_mul_mat(work->context, rows(work, w), x);
    ggml_mul_mat_set_prec(y, GGML_PREC_F32);
    return y;
}

static tensor *build_linear(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    tensor *y = multiply(work, work->inputs[0], work->inputs[1]), *bias = work->inputs[2];
    return bias ? ggml_add(work->context, y, as_float32(work, bias)) : y;
}

static tensor *build_matmul(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    tensor *b = work->inputs[1];
    if (work->call->inputs[1].ndim > 1)
        b = ggml_cont(work->context, ggml_transpose(work->context, b));
    return multiply(work, work->inputs[0], b);
}

static tensor *build_embedding(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    tensor *indices = work->inputs[0];
    if (indices->type != GGML_TYPE_I32)
        return decline(work, "ggml's indices are int32");
    indices = ggml_reshape_1d(work->context, dense(work, indices), ggml_nelements(indices));
    return ggml_get_rows(work->context, work->inputs[1], indices);
}

/* The catalogue's rope is given its cosines, but ggml's works them out. So the suite defines it. */
static tensor *build_rope(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    tensor *x = work->inputs[0], *positions = work->inputs[1];
    double base = param(work, "base"), interleaved = param(work, "interleaved");
    if (!positions || positions->type != GGML_TYPE_I32 || !ggml_is_vector(positions) ||
        positions->ne[0] != x->ne[2] || x->ne[0] % 2 || isnan(base + interleaved))
        return decline(work, "this isn't the rope that the suite ggml.json defines");
    return ggml_rope_ext(work->context, x, positions, NULL, (int)x->ne[0],
                         interleaved ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX, 0, (float)base,
                         1, 0, 1, 0, 0);
}

/* How many of a sequence's `all` keys or queries count, by the optional input that says so. */
static int64_t length_of(const keval_call *call, int input, int64_t sequence, int64_t all) {
    if (input >= call->input_count)
        return all;
    const DLTensor *lengths = &call->inputs[input];
    int64_t at = sequence * lengths->strides[0];
    int64_t length = lengths->dtype.bits == 32 ? ((const int32_t *)lengths->data)[at]
                                               : ((const int64_t *)lengths->data)[at];
    return length < all ? length : all;
}

/* ggml knows of causality, windows and lengths only through a mask, of 0 and -inf. */
static void fill_mask(const kv_ggml_work *work, const tensor *mask, ggml_fp16_t *values) {
    const ggml_fp16_t seen = ggml_fp32_to_fp16(0), hidden = ggml_fp32_to_fp16(-INFINITY);
    int64_t left = (int64_t)param(work, "window_left");
    int64_t right = param(work, "causal") ? 0 : (int64_t)param(work, "window_right");
    for (int64_t sequence = 0; sequence < mask->ne[3]; sequence++) {
        int64_t keys = length_of(work->call, 3, sequence, mask->ne[0]);
        int64_t queries = length_of(work->call, 4, sequence, mask->ne[1]);
        int64_t shift = param(work, "bottom_right") ? keys - queries : 0;
        for (int64_t query = 0; query < mask->ne[1]; query++)
            for (int64_t key = 0, own = query + shift; key < mask->ne[0]; key++)
                *values++ = query < queries && key < keys && (left < 0 || key >= own - left) &&
                                    (right < 0 || key <= own + right)
                                ? seen
                                : hidden;
    }
}

static tensor *build_attention(kv_ggml_work *work, const kv_ggml_op *op) {
    (void)op;
    tensor *q = work->inputs[0], *k = work->inputs[1], *v = work->inputs[2];
    if (work->inputs[5])
        return decline(work, "ggml.so gives attention no bias");
    tensor *mask =
        ggml_new_tensor_4d(work->context, GGML_TYPE_F16, k->ne[1], q->ne[1], 1, q->ne[3]);
    ggml_fp16_t *values = kv_ggml_make(work, mask);
    if (!values)
        return decline(work, "there is no memory for the mask");
    fill_mask(work, mask, values);
    double scale = param(work, "scale") ? param(work, "scale") : 1 / sqrt((double)q->ne[0]);
    tensor *y = ggml_flash_attn_ext(work->context, as_float32(work, q), k, v, mask, (float)scale, 0,
                                    (float)param(work, "softcap"));
    ggml_flash_attn_ext_set_prec(y, GGML_PREC_F32);
    return ggml_permute(work->context, y, 0, 2, 1, 3);
}

#define F32 (UINT64_C(1) << GGML_TYPE_F32)
#define F32_F16 (F32 | UINT64_C(1) << GGML_TYPE_F16)
#define FLOATS (F32_F16 | UINT64_C(1) << GGML_TYPE_BF16)

static const kv_ggml_op ops[] = {
    {"abs", build_unary, FLOATS, .unary = ggml_abs},
    {"neg", build_unary, FLOATS, .unary = ggml_neg},
    {"sign", build_unary, FLOATS, .unary = ggml_sgn},
    {"ceil", build_unary, FLOATS, .unary = ggml_ceil},
    {"floor", build_unary, FLOATS, .unary = ggml_floor},
    {"trunc", build_unary, FLOATS, .unary = ggml_trunc},
    {"square", build_unary, FLOATS, .unary = ggml_sqr},
    {"sqrt", build_unary, FLOATS, .unary = ggml_sqrt},
    {"exp", build_unary, FLOATS, .unary = ggml_exp},
    {"expm1", build_unary, FLOATS, .unary = ggml_expm1},
    {"log", build_unary, FLOATS, .unary = ggml_log},
    {"sin", build_unary, FLOATS, .unary = ggml_sin},
    {"cos", build_unary, FLOATS, .unary = ggml_cos},
    {"tanh", build_unary, FLOATS, .unary = ggml_tanh},
    {"relu", build_unary, FLOATS, .unary = ggml_relu},
    {"leaky_relu", build_leaky_relu, .types = F32_F16},
    {"sigmoid", build_unary, FLOATS, .unary = ggml_sigmoid},
    {"silu", build_unary, F32_F16, .unary = ggml_silu},
    {"gelu", build_unary, F32_F16, .unary = ggml_gelu_erf},
    {"gelu_tanh", build_unary, F32_F16, .unary = ggml_gelu},
    {"elu", build_elu, FLOATS, .unary = ggml_elu},
    {"softplus", build_softplus, FLOATS, .unary = ggml_softplus},
    {"hardsigmoid", build_unary, FLOATS, .unary = ggml_hardsigmoid},
    {"hardswish", build_unary, FLOATS, .unary = ggml_hardswish},
    {"cast", build_cast, .types = FLOATS},

    {"add", build_binary, FLOATS, .binary = ggml_add},
    {"sub", build_binary, FLOATS, .binary = ggml_sub},
    {"mul", build_binary, FLOATS, .binary = ggml_mul},
    {"true_divide", build_binary, FLOATS, .binary = ggml_div},

    {"sum", build_along_rows, F32, .unary = ggml_sum_rows},
    {"mean", build_along_rows, F32, .unary = ggml_mean},
    {"cumsum", build_along_rows, F32, .unary = ggml_cumsum},
    {"softmax", build_along_rows, F32, .unary = ggml_soft_max},
    {"layer_norm", build_layer_norm, .types = F32},
    {"rms_norm", build_rms_norm, .types = F32},

    {"swiglu", build_gate, F32_F16, .binary = ggml_swiglu_split},
    {"geglu", build_gate, F32_F16, .binary = ggml_geglu_erf_split},
    {"matmul", build_matmul, .types = FLOATS},
    {"linear", build_linear, .types = FLOATS},
    {"embedding", build_embedding, .types = FLOATS},
    {"custom:ggml_rope", build_rope, .types = F32_F16},
    {"attention", build_attention, .types = FLOATS},

    {"quantize:q4_0", build_cast, F32, .blocks = GGML_TYPE_Q4_0},
    {"quantize:q8_0", build_cast, F32, .blocks = GGML_TYPE_Q8_0},
    {"quantize:q4_k", build_cast, F32, .blocks = GGML_TYPE_Q4_K},
    {"dequantize:q4_0", build_dequantize, .blocks = GGML_TYPE_Q4_0},
    {"dequantize:q8_0", build_dequantize, .blocks = GGML_TYPE_Q8_0},
    {"dequantize:q4_k", build_dequantize, .blocks = GGML_TYPE_Q4_K},
    {"quantized_matmul:q4_0", build_linear, FLOATS, .blocks = GGML_TYPE_Q4_0},
    {"quantized_matmul:q8_0", build_linear, FLOATS, .blocks = GGML_TYPE_Q8_0},
    {"quantized_matmul:q4_k", build_linear, FLOATS, .blocks = GGML_TYPE_Q4_K}};

const kv_ggml_op *kv_ggml_op_find(const char *name) {
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        if (strcmp(ops[i].name, name) == 0)
            return &ops[i];
    return NULL;
}
