/* Default tolerances and named rules, as numbers. */
#include "daemon/ops/elementwise/elementwise.h"

static const double default_alpha = 1e-6, default_max_bias = 0.25;

static double torch_rtol(kv_dtype dtype) {
    static const double rtol[KV_DTYPE_END] = {
        [KV_FLOAT64] = 1e-7, [KV_FLOAT32] = 1.3e-6, [KV_FLOAT16] = 1e-3, [KV_BFLOAT16] = 1.6e-2};
    return rtol[dtype];
}

static void set_torch(kv_limits *limits, kv_dtype output) {
    limits->rtol = kv_given(torch_rtol(output));
    limits->atol = kv_given(output == KV_FLOAT64 ? 1e-7 : 1e-5);
}

static void set_cann(kv_limits *limits, kv_dtype output) {
    double threshold = kv_dtypes[output].size <= 2 ? kv_dtypes[output].epsilon : 0x1p-13;
    limits->mean_relative = kv_given(threshold);
    limits->max_relative = kv_given(10 * threshold);
}

static void set_pto(kv_limits *limits) {
    limits->atol = limits->rtol = limits->max_mismatch_ratio = kv_given(1e-3);
    limits->max_false_zeros = kv_given(1000);
}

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

static void set_elementwise(kv_limits *limits, const kv_elementwise *op, kv_dtype output) {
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

static void set_default(kv_limits *limits, const kv_op *op, kv_dtype output) {
    if (op->elementwise) {
        set_elementwise(limits, op->elementwise, output);
    } else if (op->kind == KV_ROW_OP) {
        limits->ulp = kv_given(op->rows->ulp);
        limits->derived_bound = op->rows->has_bound;
    } else {
        set_torch(limits, output); /* nothing is known of a custom op, or of its golden's error */
    }
    bool inexact = limits->ulp.value > 0 || limits->derived_bound;
    if (inexact && kv_dtypes[output].size == 2 && limits->rule != KV_RULE_OPENCL)
        limits->max_bias = kv_given(default_max_bias);
}

static void set_base(kv_limits *limits, const kv_op *op, kv_dtype output, int64_t reduced_length) {
    if (limits->rule == KV_RULE_PTO) {
        set_pto(limits);
    } else if (limits->rule == KV_RULE_CANN && kv_dtypes[output].is_float) {
        set_cann(limits, output);
    } else if (limits->rule == KV_RULE_EXACT || !(KV_FLOATS & 1U << output)) {
        limits->ulp = kv_given(0);
    } else if (limits->rule == KV_RULE_TORCH) {
        set_torch(limits, output);
    } else if (limits->rule == KV_RULE_FLAGGEMS) {
        limits->rtol = kv_given(torch_rtol(output));
        limits->atol = kv_given(1e-4 * (double)reduced_length);
    } else {
        set_default(limits, op, output);
    }
}

static void replace(kv_optional *limit, kv_optional given) {
    if (given.given)
        *limit = given;
}

kv_limits kv_op_limits(const kv_op *op, kv_dtype output, const kv_tolerance *tolerance,
                       int64_t reduced_length) {
    if (op->kind == KV_SAMPLER)
        return (kv_limits){.alpha =
                               tolerance->alpha.given ? tolerance->alpha : kv_given(default_alpha),
                           .tests = tolerance->tests ? tolerance->tests : KV_SAMPLER_TESTS};
    kv_limits limits = {
        .rule = tolerance->base,
        .alternatives = tolerance->base != KV_RULE_EXACT,
        .signed_zero = tolerance->signed_zero || (op->elementwise && op->elementwise->signed_zero),
        .flushable = kv_tolerance_flushable(tolerance),
        .flush_subnormals = kv_tolerance_flushable(tolerance) >> output & 1,
        .compute = tolerance->compute,
    };
    bool has_own_limit = tolerance->ulp.given || tolerance->atol.given || tolerance->rtol.given;
    if (tolerance->base != KV_RULE_UNNAMED || !has_own_limit)
        set_base(&limits, op, output, reduced_length);
    replace(&limits.ulp, tolerance->ulp);
    replace(&limits.atol, tolerance->atol);
    replace(&limits.rtol, tolerance->rtol);
    replace(&limits.max_mismatch_ratio, tolerance->max_mismatch_ratio);
    replace(&limits.max_bias, tolerance->max_bias);
    return limits;
}
