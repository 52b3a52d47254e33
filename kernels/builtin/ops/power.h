/* Powers. Floats follow C99; integers wrap. */
#pragma once

#include "kernels/builtin/math/exponential.h"
#include "kernels/builtin/math/logarithm.h"
#include "kernels/builtin/ops/arithmetic.h"

/* The exponent multiplies the logarithm's error. Up to this one, a lane's precision is enough. */
#define MODEST_EXPONENT 4

typedef struct {
    vreal high, low;
} split_sum;

/* y log2(x) = y e + y log2(1 + f) for a positive normal x, with the large part of y e exact. */
KV_INLINE split_sum modest_exponent(vreal x, vreal y) {
    log_parts parts = split_normal(x);
    vreal high = high_half(y);
    vreal low = mul_add(y, log_fraction_times(parts.f, M_LOG2El), (y - high) * parts.e);
    return (split_sum){between(high * parts.e, -EXP2_LIMIT, EXP2_LIMIT), low};
}

KV_INLINE vreal modest_power(vreal x, vreal y) {
    split_sum exponent = modest_exponent(x, y);
    return exp_value(exp2_of_sum(exponent.high, exponent.low));
}

/* SLEEF's overflows a little early, so an infinity is confirmed by squaring its square root. */
static vreal any_power(vreal x, vreal y) {
    vreal power = SLEEF(pow, u10)(x, y);
    vint overflowed = magnitude(power) > REAL_MAX;
    if (!any(overflowed))
        return power;
    vreal root = SLEEF(pow, u10)(magnitude(x), y / 2), square = root * root;
    return choose(overflowed & (square > REAL_MAX / 2), with_sign_of(square, power), power);
}

KV_INLINE vint is_modest(vreal x, vreal y) {
    return is_positive_normal(x) & (magnitude(y) <= MODEST_EXPONENT);
}

/* A negative base needs a whole exponent, whose parity gives the sign. */
static vreal signed_power(vreal x, vreal y) {
    vint is_hard = ~(is_modest(magnitude(x), y) & ((x > 0) | (round_even(y) == y)));
    vreal power = with_sign_of(modest_power(magnitude(x), y), keep(round_even(y / 2) != y / 2, x));
    return any(is_hard) ? choose(is_hard, any_power(x, y), power) : power;
}

REAL_OP(real_pow_by_vectors) {
    if (__builtin_expect(any(~is_modest(in.x, in.y)), 0))
        return signed_power(in.x, in.y);
    return modest_power(in.x, in.y);
}

/* modest_power in two loops, as the processor overlaps more of their iterations than of one. */
static void real_pow(const kv_kernel_block *block) {
    const real *x = block->inputs[0], *y = block->inputs[1];
    real *out = block->output, lows[block->count];
    vint modest = splat_integer(-1);
    for (int64_t i = 0; i < block->count; i += LANES)
        modest &= is_modest(load(x + i), load(y + i));
    if (any(~modest)) {
        real_pow_by_vectors(block);
        return;
    }
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        split_sum exponent = modest_exponent(load(x + i), load(y + i));
        store(out + i, exponent.high);
        store(lows + i, exponent.low);
    }
    for (int64_t i = 0, count = block->count; i < count; i += LANES)
        store(out + i, exp_value(exp2_of_sum(load(out + i), load(lows + i))));
}

/* By squaring. A negative exponent gives 0 unless the base is 1 or -1, when its parity decides. */
INTEGER_OP(integer_pow) {
    vint base = in.x, power = splat_integer(1);
    for (vint bits = choose_integer(in.y < 0, in.y & 1, in.y); any(bits != 0); bits >>= 1) {
        power = choose_integer((bits & 1) == 0, power, multiply(power, base));
        base = multiply(base, base);
    }
    return power & ((in.y >= 0) | (in.x == 1) | (in.x == -1));
}

static const kv_kernel power_kernels[] = {
    {"pow", &kv_binary_driver, KV_NUMBERS, .real = real_pow, .integer = integer_pow},
    {"pow_scalar", &kv_binary_driver, KV_NUMBERS, .real = real_pow, .integer = integer_pow},
    {0},
};
