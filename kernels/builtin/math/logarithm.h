/* Logarithms of positive finite values, from x = 2^e (1 + f) with 1 + f between sqrt(1/2) and
 * sqrt(2). */
#pragma once

#include "kernels/builtin/math/pieces.h"

typedef struct {
    vreal e, f;
} log_parts;

KV_INLINE log_parts split_normal(vreal x) {
    vword offset = (vword)splat(1) - (vword)splat((real)M_SQRT1_2);
    vword biased = ((vword)x + offset) >> FRACTION_BITS;
    vreal e = (vreal)(biased + (vword)splat(ALL_WHOLE)) - (ALL_WHOLE + EXPONENT_BIAS);
    return (log_parts){e, (vreal)((vword)x - ((biased - EXPONENT_BIAS) << FRACTION_BITS)) - 1};
}

KV_INLINE log_parts split_positive(vreal x) {
    vint is_subnormal = x < REAL_MIN_NORMAL;
    log_parts parts = split_normal(choose(is_subnormal, x * ALL_WHOLE, x));
    parts.e -= keep(is_subnormal, splat(FRACTION_BITS));
    return parts;
}

KV_INLINE vint is_positive_normal(vreal x) {
    return (x >= REAL_MIN_NORMAL) & (x <= REAL_MAX);
}

/* f - ln(1 + f), from the series of ln(1 + f) = 2 atanh(s) with s = f / (2 + f). It is at most a
 * fifth of the logarithm, so its own rounding errors count for little. */
KV_INLINE vreal log_shortfall(vreal f) {
    static const real series[] = {2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,  2.0 / 11,
                                  2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21};
    vreal s = f / (f + 2), square = s * s;
    return s * mul_add(-square, polynomial(square, series, BY_WIDTH(4, 10)), f);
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
    if (__builtin_expect(any(~is_positive_normal(x)), 0))
        return with_log_limits(of_parts(split_positive(x)), x);
    return of_parts(split_normal(x));
}

/* ln(1 + x) for a finite x > -1. The correction is what rounding 1 + x lost. */
KV_INLINE vreal log_one_plus(vreal x) {
    vreal sum = x + 1;
    return natural_log_plus(split_normal(sum), (x - (sum - 1)) / sum);
}
