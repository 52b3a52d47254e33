/* What the elementary functions are built from. */
#pragma once

#include "kernels/builtin/isa/vector.h"

/* ln 2 as a sum whose first term, times any exponent, is exact. */
#define LN2_HIGH BY_WIDTH(0x1.62e4p-1F, 0x1.62e42feep-1)
#define LN2_LOW BY_WIDTH(0x1.7f7d1cp-20F, 0x1.a39ef35793c76p-33)

/* Adding this rounds a small value to a whole number, and leaves it in the sum's low bits. */
#define ROUNDER (ALL_WHOLE * (real)1.5)

/* Horner's rule, with the constant term first. */
KV_INLINE vreal polynomial(vreal x, const real *coefficients, int terms) {
    vreal sum = splat(coefficients[terms - 1]);
#pragma GCC unroll 32
    for (int i = terms - 2; i >= 0; i--)
        sum = mul_add(sum, x, splat(coefficients[i]));
    return sum;
}

/* The leading half of the significand, whose product with another such half is exact. */
KV_INLINE vreal high_half(vreal x) {
    return keep(splat_integer(-((integer)1 << (FRACTION_BITS / 2 + 1))), x);
}

KV_INLINE vreal between(vreal x, real low, real high) {
    return at_most(at_least(x, splat(low)), splat(high));
}
