/* The exponential, kept as a significand and a power of two until the last step, so that results
 * built on it neither overflow early nor lose digits among the subnormals. */
#pragma once

#include "kernels/builtin/math/pieces.h"

/* Beyond these, any result that is built on the exponential has overflowed or vanished. */
#define EXP_LIMIT BY_WIDTH(160, 1000)
#define EXP2_LIMIT BY_WIDTH(240, 2000)

/* (1 + excess) * 2^exponent, with the first factor between sqrt(1/2) and sqrt(2). */
typedef struct {
    vreal excess;
    vint exponent;
} exp_parts;

/* e^r - 1 for |r| <= ln(2) / 2, to within a quarter of a ULP: a minimax fit for floats, and
 * Taylor's series for doubles. */
KV_INLINE vreal expm1_near_zero(vreal r) {
#if KV_LANE_BITS == 32
    static const real fit[] = {0.49999997F, 0.166665465F, 0.0416674353F, 0.00836627185F,
                               0.00138706958F};
#else
    static const real fit[] = {1.0 / 2,       1.0 / 6,        1.0 / 24,        1.0 / 120,
                               1.0 / 720,     1.0 / 5040,     1.0 / 40320,     1.0 / 362880,
                               1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800};
#endif
    return mul_add(r * r, polynomial(r, fit, sizeof fit / sizeof *fit), r);
}

KV_INLINE vint rounded_integer(vreal plus_rounder) {
    return (vint)((vword)plus_rounder - (vword)splat(ROUNDER));
}

/* e^(high + low), for `high` within EXP_LIMIT, and its rounding error. */
KV_INLINE exp_parts exp_of_sum(vreal high, vreal low) {
    vreal rounded = mul_add(high, splat((real)M_LOG2E), splat(ROUNDER));
    vreal n = rounded - ROUNDER;
    vreal r = mul_add(n, splat(-LN2_LOW), mul_add(n, splat(-LN2_HIGH), high) + low);
    return (exp_parts){expm1_near_zero(r), rounded_integer(rounded)};
}

/* e^x for x within EXP_LIMIT. Adding -0 changes nothing, so it compiles to nothing. */
KV_INLINE exp_parts exp_of(vreal x) {
    return exp_of_sum(x, splat(-0.0F));
}

/* 2^(n + r) for |r| <= 1/2, given n + ROUNDER. */
KV_INLINE exp_parts exp2_of_parts(vreal rounded, vreal r) {
    return (exp_parts){expm1_near_zero(r * (real)M_LN2), rounded_integer(rounded)};
}

/* For an exponent in the normal range. */
KV_INLINE vreal power_of_two(vword exponent) {
    return (vreal)((exponent + EXPONENT_BIAS) << FRACTION_BITS);
}

/* Up to this exponent, a power of two times a significand is normal with room to spare. */
enum { NEAR_EXPONENT = EXPONENT_BIAS - 10 };

/* Two steps reach twice the normal range. A subnormal result is instead counted in units of the
 * least value, which gives its bits. */
KV_INLINE vreal scale_far(vreal x, vint exponent) {
    vint is_low = exponent < -NEAR_EXPONENT;
    vreal units = keep(is_low, magnitude(x)) *
                  power_of_two((vword)exponent + (EXPONENT_BIAS - 1 + FRACTION_BITS));
    vint is_subnormal = is_low & (units < ALL_WHOLE);
    vword subnormal = (vword)(units + ALL_WHOLE) - (vword)splat(ALL_WHOLE);
    vword half = (vword)(exponent >> 1);
    vreal normal =
        keep(~is_subnormal, x) * power_of_two(half) * power_of_two((vword)exponent - half);
    return choose(is_subnormal, (vreal)(subnormal | (vword)((vint)x & SIGN_BIT)), normal);
}

/* x * 2^exponent, for an exponent within EXP2_LIMIT. */
KV_INLINE vreal scale(vreal x, vint exponent) {
    vint near = splat_integer(NEAR_EXPONENT);
    if (__builtin_expect(any_integer_outside(exponent, -near, near), 0))
        return scale_far(x, exponent);
    return x * power_of_two((vword)exponent);
}

KV_INLINE vreal exp_value(exp_parts parts) {
    return scale(parts.excess + 1, parts.exponent);
}

KV_INLINE vreal exp_times(exp_parts parts, vreal factor) {
    return scale(mul_add(parts.excess, factor, factor), parts.exponent);
}

KV_INLINE vreal exponential(vreal x) {
    return exp_value(exp_of(between(off_zero(x), -EXP_LIMIT, EXP_LIMIT)));
}

/* Beyond this, 1 is lost beside e^x, as e^-x is beside 1. */
#define EXP_SWAMPS_ONE BY_WIDTH(18, 38)

/* e^x - 1 for x within EXP_SWAMPS_ONE. */
KV_INLINE vreal exp_less_one(exp_parts parts) {
    vreal power = power_of_two((vword)parts.exponent);
    return mul_add(parts.excess, power, power - 1);
}
