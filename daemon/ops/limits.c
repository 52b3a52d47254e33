#include "daemon/ops/limits.h"

#include "daemon/ops/reference.h"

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

static void set_default(kv_limits *limits, const kv_op *op, const kv_reference *reference,
                        kv_dtype output) {
    if (reference && reference->set_limits) {
        reference->set_limits(op, output, limits);
    } else if (reference) {
        limits->ulp = kv_given(reference->ulp);
        limits->derived_bound = reference->has_bound;
    } else {
        set_torch(limits, output); /* nothing is known of a custom op, or of its golden's error */
    }
    bool inexact = limits->ulp.value > 0 || limits->derived_bound;
    if (inexact && kv_dtypes[output].size == 2 && limits->rule != KV_RULE_OPENCL)
        limits->max_bias = kv_given(default_max_bias);
}

static void set_base(kv_limits *limits, const kv_op *op, const kv_reference *reference,
                     kv_dtype output, int64_t reduced_length) {
    if (limits->rule == KV_RULE_PTO) {
        set_pto(limits);
    } else if (limits->rule == KV_RULE_CANN && kv_dtypes[output].is_float) {
        set_cann(limits, output);
    } else if (op->steps && (limits->rule <= KV_RULE_DEFAULT || limits->rule == KV_RULE_OPENCL)) {
        limits->derived_bound = true;
    } else if (limits->rule == KV_RULE_EXACT || !(KV_FLOATS & 1U << output)) {
        limits->ulp = kv_given(0);
    } else if (limits->rule == KV_RULE_TORCH) {
        set_torch(limits, output);
    } else if (limits->rule == KV_RULE_FLAGGEMS) {
        limits->rtol = kv_given(torch_rtol(output));
        limits->atol = kv_given(1e-4 * (double)reduced_length);
    } else {
        set_default(limits, op, reference, output);
    }
}

static void replace(kv_optional *limit, kv_optional given) {
    if (given.given)
        *limit = given;
}

kv_limits kv_op_limits(const kv_op *op, int output, kv_dtype dtype, const kv_tolerance *tolerance,
                       int64_t reduced_length) {
    if (op->sampler)
        return (kv_limits){.alpha =
                               tolerance->alpha.given ? tolerance->alpha : kv_given(default_alpha),
                           .tests = tolerance->tests ? tolerance->tests : KV_SAMPLER_TESTS};
    kv_limits limits = {
        .rule = tolerance->base,
        .alternatives = tolerance->base != KV_RULE_EXACT,
        .signed_zero = tolerance->signed_zero || op->signed_zero,
        .flushable = kv_tolerance_flushable(tolerance),
        .flush_subnormals = kv_tolerance_flushable(tolerance) >> dtype & 1,
        .compute = tolerance->compute,
    };
    bool has_own_limit = tolerance->ulp.given || tolerance->atol.given || tolerance->rtol.given;
    if (tolerance->base != KV_RULE_UNNAMED || !has_own_limit)
        set_base(&limits, op, kv_op_reference(op, output), dtype, reduced_length);
    replace(&limits.ulp, tolerance->ulp);
    replace(&limits.atol, tolerance->atol);
    replace(&limits.rtol, tolerance->rtol);
    replace(&limits.max_mismatch_ratio, tolerance->max_mismatch_ratio);
    replace(&limits.max_bias, tolerance->max_bias);
    return limits;
}

kv_limits kv_spec_limits(const kv_spec *spec, int output, const kv_tolerance *tolerance) {
    const kv_tensor_spec *first = spec->tensors;
    bool has_rows = !spec->plan && first->along >= 0;
    return kv_op_limits(spec->op, output, kv_tensor_dtype(spec, spec->input_count + output),
                        tolerance, has_rows ? first->shape.extents[first->along] : 1);
}
