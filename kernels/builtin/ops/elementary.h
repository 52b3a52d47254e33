/* Elementary functions. Most are built here, since SLEEF's overflow early at the top of their
 * range. */
#pragma once

#include "kernels/builtin/math/gaussian.h"
#include "kernels/builtin/math/logarithm.h"
#include "kernels/builtin/math/trigonometric.h"
#include "kernels/builtin/ops/map.h"

REAL_OP(real_rsqrt) {
    return 1 / square_root(in.x);
}

ALSO_ON_HALVES(real_rsqrt, ROUNDED)

/* Up to 80, the result is normal. */
REAL_OP(real_exp) {
    if (is_unusual(in.x, 80))
        return exponential(in.x);
    exp_parts parts = exp_of(in.x);
    vreal power = power_of_two((vword)parts.exponent);
    return mul_add(parts.excess, power, power);
}

REAL_OP(real_exp2) {
    vreal x = between(off_zero(in.x), -EXP2_LIMIT, EXP2_LIMIT), rounded = x + ROUNDER;
    return exp_value(exp2_of_parts(rounded, x - (rounded - ROUNDER)));
}

static inline vreal any_expm1(vreal x) {
    exp_parts parts = exp_of(between(x, -EXP_SWAMPS_ONE, EXP_LIMIT));
    return choose(x > EXP_SWAMPS_ONE, exp_value(parts), exp_less_one(parts));
}

REAL_OP(real_expm1) {
    if (is_unusual(in.x, EXP_SWAMPS_ONE))
        return through_zero(any_expm1, 1, in.x);
    return exp_less_one(exp_of(in.x));
}

static inline vreal binary_log(log_parts parts) {
    return parts.e + log_fraction_times(parts.f, M_LOG2El);
}

static inline vreal decimal_log(log_parts parts) {
    const real high = 0x1.344p-2F, low = (real)(M_LN2l * M_LOG10El - high); /* log10(2) */
    vreal small = mul_add(parts.e, splat(low), log_fraction_times(parts.f, M_LOG10El));
    return mul_add(parts.e, splat(high), small);
}

REAL_OP(real_log) {
    return logarithm(in.x, natural_log);
}

REAL_OP(real_log2) {
    return logarithm(in.x, binary_log);
}

REAL_OP(real_log10) {
    return logarithm(in.x, decimal_log);
}

static inline vreal any_log1p(vreal x) {
    return with_log_limits(log_one_plus(x), x + 1);
}

REAL_OP(real_log1p) {
    if (is_unusual(in.x, REAL_MAX) || any(in.x <= -1))
        return through_zero(any_log1p, 1, in.x);
    return log_one_plus(in.x);
}

REAL_OP(real_sin) {
    if (is_unusual(in.x, LARGE_ANGLE))
        return through_zero(any_sine, 1, in.x);
    return SLEEF(sin, u35)(in.x);
}

REAL_OP(real_cos) {
    return any_cosine(off_zero(in.x));
}

REAL_OP(real_tan) {
    if (is_unusual(in.x, LARGE_ANGLE))
        return through_zero(any_tangent, 1, in.x);
    return SLEEF(tan, u35)(in.x);
}

static inline vreal arcsine(vreal x) {
    return SLEEF(asin, u35)(x);
}

REAL_OP(real_asin) {
    return is_unusual(in.x, 1) ? through_zero(arcsine, 1, in.x) : arcsine(in.x);
}

REAL_OP(real_acos) {
    return SLEEF(acos, u35)(keep(~(magnitude(in.x) < NEGLIGIBLE), in.x));
}

REAL_OP(real_atan) {
    return arctangent(in.x);
}

REAL_OP(real_atan2) {
    return angle_of_point(in.y, in.x);
}

/* With m = e^|x| - 1, the value is (m + m / (m + 1)) / 2, which never cancels. */
KV_INLINE vreal moderate_sinh(exp_parts parts) {
    vreal m = exp_less_one(parts);
    return (m + m / (m + 1)) / 2;
}

static inline vreal any_sinh(vreal size) {
    exp_parts parts = exp_of(at_most(size, splat(EXP_LIMIT)));
    return choose(size > EXP_SWAMPS_ONE, exp_times(parts, splat(0.5F)), moderate_sinh(parts));
}

REAL_OP(real_sinh) {
    vreal size = magnitude(in.x);
    if (is_unusual(in.x, EXP_SWAMPS_ONE))
        return with_sign_of(through_zero(any_sinh, 1, size), in.x);
    return with_sign_of(moderate_sinh(exp_of(size)), in.x);
}

REAL_OP(real_cosh) {
    vreal half = exp_times(exp_of(between(magnitude(in.x), NEGLIGIBLE, EXP_LIMIT)), splat(0.5F));
    return half + 0.25F / half;
}

/* With m = e^(2|x|) - 1, the value is m / (m + 2). It is below |x|, which serves if negligible. */
REAL_OP(real_tanh) {
    vreal size = magnitude(in.x), bounded = between(size, NEGLIGIBLE, EXP_SWAMPS_ONE / 2.0F);
    vreal m = exp_less_one(exp_of(bounded + bounded));
    return with_sign_of(at_most(size, m / (m + 2)), in.x);
}

REAL_OP(real_erf) {
    return through_zero(error_function, (real)M_2_SQRTPI, in.x);
}

REAL_OP(real_erfc) {
    vreal tail = erfc_of_magnitude(in.x);
    return choose(in.x < 0, 2 - tail, tail);
}

static const kv_kernel elementary_kernels[] = {
    {"rsqrt", &kv_unary_driver, KV_FLOATS, .real = real_rsqrt, .halves = HALVES(real_rsqrt)},
    {"exp", &kv_unary_driver, KV_FLOATS, .real = real_exp},
    {"exp2", &kv_unary_driver, KV_FLOATS, .real = real_exp2},
    {"expm1", &kv_unary_driver, KV_FLOATS, .real = real_expm1},
    {"log", &kv_unary_driver, KV_FLOATS, .real = real_log},
    {"log2", &kv_unary_driver, KV_FLOATS, .real = real_log2},
    {"log10", &kv_unary_driver, KV_FLOATS, .real = real_log10},
    {"log1p", &kv_unary_driver, KV_FLOATS, .real = real_log1p},
    {"sin", &kv_unary_driver, KV_FLOATS, .real = real_sin},
    {"cos", &kv_unary_driver, KV_FLOATS, .real = real_cos},
    {"tan", &kv_unary_driver, KV_FLOATS, .real = real_tan},
    {"asin", &kv_unary_driver, KV_FLOATS, .real = real_asin},
    {"acos", &kv_unary_driver, KV_FLOATS, .real = real_acos},
    {"atan", &kv_unary_driver, KV_FLOATS, .real = real_atan},
    {"atan2", &kv_binary_driver, KV_FLOATS, .real = real_atan2},
    {"sinh", &kv_unary_driver, KV_FLOATS, .real = real_sinh},
    {"cosh", &kv_unary_driver, KV_FLOATS, .real = real_cosh},
    {"tanh", &kv_unary_driver, KV_FLOATS, .real = real_tanh},
    {"erf", &kv_unary_driver, KV_FLOATS, .real = real_erf},
    {"erfc", &kv_unary_driver, KV_FLOATS, .real = real_erfc},
    {0},
};
