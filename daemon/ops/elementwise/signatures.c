/* The signatures of elementwise ops, and the reference that they share. */
#include "daemon/ops/elementwise/screen_table.h"
#include "kernels/tensor/bits.h"

/* OpenCL's full profile. In float16 it gives 4 ULP to the functions that have 16 in float32, and 2
 * to the other inexact ones. It has no bfloat16. */
static double opencl_ulp(const kv_elementwise *op, kv_dtype output, double usual) {
    if (output == KV_FLOAT32)
        return op->opencl_ulp > 0 ? op->opencl_ulp : usual;
    if (output == KV_BFLOAT16 || usual == 0)
        return usual;
    if (op->rounds_right)
        return 0;
    if (output == KV_FLOAT64)
        return usual;
    return op->opencl_half_ulp > 0 ? op->opencl_half_ulp : op->ulp < 16 ? 2 : 4;
}

static void set_limits(const kv_op *entry, kv_dtype output, kv_limits *limits) {
    const kv_elementwise *op = entry->elementwise;
    bool is_half = kv_dtypes[output].size == 2;
    double ulp = is_half ? (op->ulp > 0 && !op->exact_in_16_bits) : op->ulp;
    limits->ulp = kv_given(limits->rule == KV_RULE_OPENCL ? opencl_ulp(op, output, ulp) : ulp);
    limits->derived_bound = kv_has_fast_error(op, limits->compute, output);

    /* 16-bit kernels compute in float32, so that is what sets their floor. */
    const kv_dtype_traits *working = &kv_dtypes[output == KV_FLOAT64 ? KV_FLOAT64 : KV_FLOAT32];
    double floor = op->floor_epsilons * working->epsilon + op->floor_normals * working->min_normal;
    if (floor > 0)
        limits->atol = kv_given(floor);
}

static void read_chunk(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink) {
    const kv_spec *spec = operands->spec;
    int64_t end = kv_min(kv_shape_elements(&spec->outputs->shape), (chunk + 1) * KV_CHUNK);
    kv_view inputs[KV_MAX_OPERANDS];
    kv_arguments arguments;
    kv_estimates estimates;
    kv_inputs_broadcast(operands, inputs);
    for (int64_t first = chunk * KV_CHUNK; first < end; first += KV_BLOCK) {
        int64_t count = kv_min(KV_BLOCK, end - first);
        kv_arguments_read(&arguments, spec, inputs, first, count);
        kv_reference_block block =
            operands->prepared
                ? kv_screen_table_read(operands->prepared, &inputs[0], first, count, &estimates)
                : kv_elementwise_screen(&arguments, &estimates);
        block.first = first;
        block.arguments = &arguments;
        if (!sink->take(sink, &block))
            return;
    }
}

static void exact(const kv_operands *operands, int64_t index, const kv_number *inputs,
                  mpfr_t result) {
    (void)index;
    kv_elementwise_exact(operands->spec, inputs, result);
}

static bool accepts(const kv_operands *operands, const kv_miss *miss) {
    const kv_elementwise *op = operands->spec->op->elementwise;
    return op->accepts && (!miss->is_strict || op->accepts_under_exact) &&
           op->accepts(operands->spec, miss->inputs, miss->actual);
}

static const kv_reference reference = {.set_limits = set_limits,
                                       .prepare = kv_screen_table_new,
                                       .count_chunks = kv_count_element_chunks,
                                       .read = read_chunk,
                                       .exact = exact,
                                       .accepts = accepts};

#define ANY_SHAPE .shape = "batch... n?"
#define ONE KV_TENSORS(1, {"x", ANY_SHAPE})
#define TWO KV_TENSORS(2, {"a", ANY_SHAPE, KV_PROMOTED}, {"b", ANY_SHAPE, KV_PROMOTED})
#define GIVING(rule)                                                                               \
    KV_TENSORS(1, {"y", ANY_SHAPE, rule}), .broadcasts = true, .usual_rank = 1,                    \
                                           .reference = &reference

const kv_signature kv_unary = {ONE, GIVING(KV_SAME_DTYPE)};
const kv_signature kv_conversion = {ONE, GIVING(KV_ANY_DTYPE)};
const kv_signature kv_binary = {TWO, GIVING(KV_SAME_DTYPE)};
const kv_signature kv_binary_test = {TWO, GIVING(KV_BOOL_DTYPE)};
const kv_signature kv_quotient = {TWO, GIVING(KV_QUOTIENT)};
const kv_signature kv_with_scalar = {KV_TENSORS(2, {"x", ANY_SHAPE}, {"scalar", .shape = ""}),
                                     GIVING(KV_SAME_DTYPE)};
const kv_signature kv_choice = {KV_TENSORS(3, {"condition", ANY_SHAPE, KV_BOOL_DTYPE, KV_MASK},
                                           {"a", ANY_SHAPE, KV_PROMOTED},
                                           {"b", ANY_SHAPE, KV_PROMOTED}),
                                GIVING(KV_SAME_DTYPE)};
