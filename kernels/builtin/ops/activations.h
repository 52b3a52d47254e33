/* Activations, in forms that keep their relative accuracy far into the negative tail and give the
 * limit at -inf. */
#pragma once

#include "kernels/builtin/math/gaussian.h"
#include "kernels/builtin/math/logarithm.h"
#include "kernels/builtin/ops/map.h"

REAL_OP(real_relu) {
    return at_least(in.x, splat(0));
}

ALSO_ON_HALVES(real_relu, EXACT)

INTEGER_OP(integer_relu) {
    return in.x & (in.x > 0);
}

REAL_OP(real_leaky_relu) {
    return choose(in.x > 0, in.x, in.x * in.params[0]);
}

ALSO_ON_HALVES(real_leaky_relu, ROUNDED)

static inline vreal negative_expm1(vreal x) {
    return exp_less_one(exp_of(between(x, -EXP_SWAMPS_ONE, 0)));
}

REAL_OP(real_elu) {
    return choose(in.x > 0, in.x, through_zero(negative_expm1, 1, in.x) * in.params[0]);
}

/* e^-|x|, which never overflows. */
KV_INLINE exp_parts decay(vreal x) {
    return exp_of(at_least(-magnitude(x), splat(-EXP_LIMIT)));
}

REAL_OP(real_sigmoid) {
    vreal small = exp_value(decay(off_zero(in.x)));
    return choose(in.x < 0, small, splat(1)) / (small + 1);
}

/* factor * sigmoid(x), where the factor is negative when x is. */
KV_INLINE vreal times_sigmoid(vreal factor, vreal x) {
    exp_parts parts = decay(x);
    vreal below = exp_times(parts, at_least(factor, splat(-EXP_LIMIT)));
    return choose(x < 0, below, factor) / (exp_value(parts) + 1);
}

static inline vreal silu(vreal x) {
    return times_sigmoid(x, x);
}

REAL_OP(real_silu) {
    return through_zero(silu, 0.5F, in.x);
}

REAL_OP(real_swiglu) {
    return real_silu_lanes(in) * in.y;
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), which doesn't cancel. */
static inline vreal gelu_tanh(vreal x) {
    const double linear = M_2_SQRTPI * M_SQRT2, cubic = linear * 0.044715;
    return times_sigmoid(x, x * mul_add(x * x, splat((real)cubic), splat((real)linear)));
}

REAL_OP(real_gelu_tanh) {
    return through_zero(gelu_tanh, 0.5F, in.x);
}

/* With t = |x| P(X > |x|) for a standard normal X, the value is max(x, 0) - t. This is t over
 * e^(-x^2 / 2). */
KV_INLINE vreal gelu_tail_factor(vreal size) {
    return scaled_erfc(size * (real)M_SQRT1_2) * (size / 2);
}

static inline vreal wide_gelu(vreal x) {
    vreal size = at_most(magnitude(x), splat((real)(ERFC_VANISHES * M_SQRT2)));
    vreal tail = exp_times(bell_curve(size, 0.5F), gelu_tail_factor(size));
    return with_sign_of(at_least(x, splat(0)) - tail, x);
}

NOT_INLINED vreal any_gelu(vreal x) {
    return through_zero(wide_gelu, 0.5F, x);
}

/* Up to 12, the exponential is normal. */
REAL_OP(real_gelu) {
    if (is_unusual(in.x, 12))
        return any_gelu(in.x);
    exp_parts bell = bell_curve(in.x, 0.5F);
    vreal factor = gelu_tail_factor(magnitude(in.x));
    return mul_add(mul_add(bell.excess, factor, factor), -power_of_two((vword)bell.exponent),
                   at_least(in.x, splat(0)));
}

ALSO_ON_HALVES(real_gelu, ROUNDED)

/* max(z, 0) + ln(1 + e^-|z|) for z = beta x, divided by beta. The exponential would magnify z's
 * rounding error, so that is carried along. The function jumps at the threshold, which is tested in
 * double. */
REAL_OP(real_softplus) {
    real beta = in.params[0];
    vreal z = in.x * beta, size = between(magnitude(z), NEGLIGIBLE, EXP_LIMIT);
    vreal error = exact_mul_add(in.x, splat(beta), -z) + in.x * (real)(in.exact_params[0] - beta);
    error = keep(size < EXP_LIMIT, choose(z > 0, -error, error));
    vreal excess = log_one_plus(exp_value(exp_of_sum(-size, error))) / beta;
    wide_vreal product = __builtin_convertvector(in.x, wide_vreal) * in.exact_params[0];
    vreal beyond = __builtin_convertvector(product - in.exact_params[1], vreal);
    return choose(beyond > 0, in.x, keep(z > 0, in.x) + excess);
}

/* With e = e^x, tanh(ln(1 + e)) is e (e + 2) / (e (e + 2) + 2). */
static inline vreal mish(vreal x) {
    vreal bounded = between(x, -EXP_LIMIT, EXP_SWAMPS_ONE);
    exp_parts parts = exp_of(bounded);
    vreal e = exp_value(parts), ratio = (e + 2) / mul_add(e, e + 2, splat(2));
    return choose(x > EXP_SWAMPS_ONE, x, exp_times(parts, bounded * ratio));
}

REAL_OP(real_mish) {
    return through_zero(mish, (real)0.6, in.x);
}

REAL_OP(real_hardsigmoid) {
    return between(in.x + 3, 0, 6) / 6;
}

ALSO_ON_HALVES(real_hardsigmoid, ROUNDED)

REAL_OP(real_hardswish) {
    return at_least(in.x, splat(-3)) * real_hardsigmoid_lanes(in);
}

ALSO_ON_HALVES(real_hardswish, ROUNDED)

static const kv_kernel activation_kernels[] = {
    {"relu", &kv_unary_driver, KV_NUMBERS, .real = real_relu, .halves = HALVES(real_relu),
     .integer = integer_relu},
    {"leaky_relu", &kv_unary_driver, KV_FLOATS, .real = real_leaky_relu,
     .halves = HALVES(real_leaky_relu), .params = {"negative_slope"}},
    {"elu", &kv_unary_driver, KV_FLOATS, .real = real_elu, .params = {"alpha"}},
    {"sigmoid", &kv_unary_driver, KV_FLOATS, .real = real_sigmoid},
    {"silu", &kv_unary_driver, KV_FLOATS, .real = real_silu},
    {"swiglu", &kv_binary_driver, KV_FLOATS, .real = real_swiglu},
    {"gelu", &kv_unary_driver, KV_FLOATS, .real = real_gelu, .halves = HALVES(real_gelu)},
    {"gelu_tanh", &kv_unary_driver, KV_FLOATS, .real = real_gelu_tanh},
    {"softplus", &kv_unary_driver, KV_FLOATS, .real = real_softplus,
     .params = {"beta", "threshold"}},
    {"mish", &kv_unary_driver, KV_FLOATS, .real = real_mish},
    {"hardsigmoid", &kv_unary_driver, KV_FLOATS, .real = real_hardsigmoid,
     .halves = HALVES(real_hardsigmoid)},
    {"hardswish", &kv_unary_driver, KV_FLOATS, .real = real_hardswish,
     .halves = HALVES(real_hardswish)},
    {0},
};
