/* Logarithms of positive finite values, from x = 2^e (1 + f) with 1 + f between sqrt(1/2) and
 * sqrt(2). */
#pragma once

#include "kernels/builtin/math/pieces.h"

typedef struct {
    vreal e, f;
} log_parts;

KV_INLINE log_parts split_normal(vreal x) {
    vword least = (vword)splat((real)M_SQRT1_2), shifted = (vword)x + ((vword)splat(1) - least);
    vword fraction = shifted & (((word)1 << FRACTION_BITS) - 1);
    vreal biased = (vreal)(shifted >> FRACTION_BITS | (vword)splat(ALL_WHOLE));
    return (log_parts){biased - (ALL_WHOLE + EXPONENT_BIAS), (vreal)(fraction + least) - 1};
}

/* A subnormal's bits, as the fraction of a value above 1, are its ratio to the least normal. */
KV_INLINE log_parts split_positive(vreal x) {
    vint is_subnormal = x < REAL_MIN_NORMAL;
    vreal ratio = (vreal)((vint)x | (vint)splat(1)) - 1;
    log_parts parts = split_normal(choose(is_subnormal, ratio, x));
    parts.e -= keep(is_subnormal, splat(EXPONENT_BIAS - 1));
    return parts;
}

/* f - ln(1 + f), from the series of ln(1 + f) = 2 atanh(s) with s = f / (2 + f). It is at most a
 * fifth of the logarithm, so its own rounding errors count for little. */
KV_INLINE vreal log_shortfall(vreal f) {
#if KV_LANE_BITS == 32
    static const real series[] = {0.666667759F, 0.399775833F, 0.298708081F}; /* a minimax fit */
#else
    static const real series[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11,
                                  2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21};
#endif
    vreal s = f / (f + 2), square = s * s;
    return s * mul_add(-square, polynomial(square, series, sizeof series / sizeof *series), f);
}

/* The natural logarithm, plus a `correction` that is far smaller than 1. */
KV_INLINE vreal natural_log_plus(log_parts parts, vreal correction) {
    vreal small = mul_add(parts.e, splat(LN2_LOW), correction - log_shortfall(parts.f));
    return mul_add(parts.e, splat(LN2_HIGH), parts.f + small);
}

static inline vreal natural_log(log_parts parts) {
    return natural_log_plus(parts, splat(-0.0F));
}

/* factor * ln(1 + f), with what rounding the factor to a lane loses put back. */
KV_INLINE vreal log_fraction_times(vreal f, long double factor) {
    real high = (real)factor, low = (real)(factor - high);
    return mul_add(f, splat(high), mul_add(log_shortfall(f), splat(-high), f * low));
}

/* Puts in any logarithm's values where x is not positive and finite. */
KV_INLINE vreal with_log_limits(vreal logarithm, vreal x) {
    vreal limit = choose(x == 0, splat(-INFINITY), (vreal)((vint)x | (x < 0)));
    return choose((x > 0) & (x <= REAL_MAX), logarithm, limit);
}

KV_INLINE vreal logarithm(vreal x, vreal of_parts(log_parts)) {
    if (__builtin_expect(any_outside(x, REAL_MIN_NORMAL, REAL_MAX), 0))
        return with_log_limits(of_parts(split_positive(x)), x);
    return of_parts(split_normal(x));
}

/* ln(1 + x) for a finite x > -1. The correction is what rounding 1 + x lost. */
KV_INLINE vreal log_one_plus(vreal x) {
    vreal sum = x + 1;
    return natural_log_plus(split_normal(sum), (x - (sum - 1)) / sum);
}
