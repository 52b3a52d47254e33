/* Elementary functions. SLEEF supplies the trigonometric ones, within 3.5 ULP. The others are built
 * here, since SLEEF's overflow early at the top of their range. */
#pragma once

#include "kernels/builtin/math/gaussian.h"
#include "kernels/builtin/math/logarithm.h"
#include "kernels/builtin/ops/map.h"

REAL_OP(real_rsqrt) {
    return 1 / square_root(in.x);
}

REAL_OP(real_exp) {
    return exponential(in.x);
}

REAL_OP(real_exp2) {
    return exp_value(exp2_of_sum(between(in.x, -EXP2_LIMIT, EXP2_LIMIT), splat(-0.0F)));
}

REAL_OP(real_expm1) {
    exp_parts parts = exp_of(between(in.x, -EXP_SWAMPS_ONE, EXP_LIMIT));
    return with_sign_of(choose(in.x > EXP_SWAMPS_ONE, exp_value(parts), exp_less_one(parts)), in.x);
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

REAL_OP(real_log1p) {
    return with_sign_of(with_log_limits(log_one_plus(in.x), in.x + 1), in.x);
}

REAL_OP(real_sin) {
    return SLEEF(sin, u35)(in.x);
}

REAL_OP(real_cos) {
    return SLEEF(cos, u35)(in.x);
}

REAL_OP(real_tan) {
    return SLEEF(tan, u35)(in.x);
}

REAL_OP(real_asin) {
    return SLEEF(asin, u35)(in.x);
}

REAL_OP(real_acos) {
    return SLEEF(acos, u35)(in.x);
}

REAL_OP(real_atan) {
    return SLEEF(atan, u35)(in.x);
}

REAL_OP(real_atan2) {
    return SLEEF(atan2, u35)(in.x, in.y);
}

/* With m = e^|x| - 1, the value is (m + m / (m + 1)) / 2, which never cancels. */
REAL_OP(real_sinh) {
    vreal size = at_most(magnitude(in.x), splat(EXP_LIMIT));
    exp_parts parts = exp_of(size);
    vreal m = exp_less_one(parts), moderate = (m + m / (m + 1)) / 2;
    return with_sign_of(choose(size > EXP_SWAMPS_ONE, exp_times(parts, splat(0.5F)), moderate),
                        in.x);
}

REAL_OP(real_cosh) {
    vreal half = exp_times(exp_of(at_most(magnitude(in.x), splat(EXP_LIMIT))), splat(0.5F));
    return half + 0.25F / half;
}

/* With m = e^(2|x|) - 1, the value is m / (m + 2). */
REAL_OP(real_tanh) {
    vreal m = exp_less_one(exp_of(at_most(magnitude(in.x + in.x), splat(EXP_SWAMPS_ONE))));
    return with_sign_of(m / (m + 2), in.x);
}

REAL_OP(real_erf) {
    return choose(magnitude(in.x) < 1, erf_near_zero(in.x),
                  with_sign_of(1 - erfc_of_magnitude(in.x), in.x));
}

REAL_OP(real_erfc) {
    vreal tail = erfc_of_magnitude(in.x);
    return choose(in.x < 0, 2 - tail, tail);
}

static const kv_kernel elementary_kernels[] = {
    {"rsqrt", &kv_unary_driver, KV_FLOATS, .real = real_rsqrt},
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
