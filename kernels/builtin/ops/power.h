/* Powers. Floats follow C99; integers wrap. */
#pragma once

#include "kernels/builtin/math/exponential.h"
#include "kernels/builtin/math/logarithm.h"
#include "kernels/builtin/ops/arithmetic.h"

/* The exponent multiplies the logarithm's error. Up to this one, a lane's precision is enough. */
#define MODEST_EXPONENT 4

/* Its modest powers are within EXP2_LIMIT. */
#define MODEST_BASE 0x1p59F

/* factor * 2^(n + r), with |r| <= 1/2. `rounded` is n + ROUNDER. */
typedef struct {
    vreal factor, rounded, r;
} power_parts;

/* y log2(x) = y e + y log2(1 + f), whose large part loses nothing before n is taken from it. */
KV_INLINE power_parts modest_power(log_parts x, vreal y) {
    vreal fraction = log_fraction_times(x.f, M_LOG2El);
    vreal rounded = mul_add(y, x.e + fraction, splat(ROUNDER));
    vreal r = mul_add(y, fraction, exact_mul_add(y, x.e, ROUNDER - rounded));
    return (power_parts){splat(1), rounded, r};
}

#if KV_LANE_BITS == 32
/* The logarithm in doubles, by the series of 2 atanh(s). */
KV_INLINE power_parts steep_power(vreal size, vreal y) {
    log_parts x = split_positive(size);
    vreal rounded = {0}, r = {0};
    ALL_LANES_AT_ONCE
    for (int lane = 0; lane < LANES; lane++) {
        double f = x.f[lane], s = f / (f + 2), square = s * s, series = 0;
#pragma GCC unroll 6
        for (int term = 11; term > 0; term -= 2)
            series = series * square + 2 * M_LOG2E / term;
        double exponent = y[lane] * (x.e[lane] + s * series);
        rounded[lane] = (real)exponent + ROUNDER;
        r[lane] = (real)(exponent - (rounded[lane] - ROUNDER));
    }
    return (power_parts){splat(1), rounded, r};
}
#else
/* SLEEF's overflows a little early, so an infinity is confirmed by squaring its square root. */
KV_INLINE power_parts steep_power(vreal size, vreal y) {
    vreal power = SLEEF(pow, u10)(size, y);
    if (any(power > REAL_MAX)) {
        vreal root = SLEEF(pow, u10)(size, y / 2), square = root * root;
        power = choose((power > REAL_MAX) & (square > REAL_MAX / 2), square, power);
    }
    return (power_parts){power, splat(ROUNDER), splat(0)};
}
#endif

KV_INLINE power_parts choose_power(vint mask, power_parts yes, power_parts no) {
    return (power_parts){choose(mask, yes.factor, no.factor), choose(mask, yes.rounded, no.rounded),
                         choose(mask, yes.r, no.r)};
}

/* Puts in the powers that are 0, 1, infinity or NaN by rule. A negative base needs a whole
 * exponent, whose parity gives the sign. */
KV_INLINE power_parts with_power_limits(power_parts power, vreal x, vreal y) {
    vreal size = magnitude(x), whole = round_even(y);
    vint is_extreme = (size == 0) | (size > REAL_MAX);
    vint is_far =
        is_extreme | (magnitude(y) > REAL_MAX) | (magnitude(power.rounded - ROUNDER) > EXP2_LIMIT);
    vint is_undefined = is_nan(x) | is_nan(y) | ((x < 0) & (whole != y) & ~is_extreme);
    vint is_one = (y == 0) | (x == 1) | ((x == -1) & (whole == y));
    vreal limit = (vreal)((vint)keep((size > 1) == (y > 0), splat(INFINITY)) | is_undefined);
    power_parts ruled = {choose(is_one, splat(1), limit), splat(ROUNDER), splat(0)};
    power = choose_power(is_far | is_undefined | is_one, ruled, power);
    vint is_odd = (whole == y) & (round_even(whole / 2) != whole / 2);
    power.factor = with_sign_of(power.factor, keep(is_odd, x));
    return power;
}

KV_INLINE power_parts any_power(vreal x, vreal y) {
    power_parts power = modest_power(split_positive(magnitude(x)), off_zero(y));
    vint is_steep = magnitude(y) > MODEST_EXPONENT;
    if (any(is_steep))
        power = choose_power(is_steep, steep_power(magnitude(x), keep(is_steep, y)), power);
    return with_power_limits(power, x, y);
}

/* In two loops, as the processor overlaps more of their iterations than of one. */
static void real_pow(const kv_kernel_block *block) {
    const real *bases = block->inputs[0], *exponents = block->inputs[1];
    real *out = block->output;
    power_parts powers[KV_CHUNK / LANES];
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        fetch_ahead(bases + i);
        fetch_ahead(exponents + i);
        vreal x = load(bases + i), y = load(exponents + i);
        if (__builtin_expect(
                any_outside(x, 1 / MODEST_BASE, MODEST_BASE) || is_unusual(y, MODEST_EXPONENT), 0))
            powers[(size_t)i / LANES] = any_power(x, y);
        else
            powers[(size_t)i / LANES] = modest_power(split_normal(x), y);
    }
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        fetch_ahead(out + i);
        power_parts power = powers[(size_t)i / LANES];
        exp_parts parts = exp2_of_parts(power.rounded, power.r);
        store(out + i, scale((parts.excess + 1) * power.factor, parts.exponent));
    }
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
