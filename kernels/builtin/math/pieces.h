/* What the elementary functions are built from.
 *
 * Intel's processors take over a hundred cycles to multiply or divide vectors if a lane of an
 * operand or of the result is subnormal, and a test's inputs are full of such lanes. So the
 * functions keep tiny values out of their polynomials, and make subnormal results by adding. */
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

KV_INLINE vreal between(vreal x, real low, real high) {
    return at_most(at_least(x, splat(low)), splat(high));
}

/* Below this, x is lost beside 1, as x^2 is beside x. */
#define NEGLIGIBLE BY_WIDTH(0x1p-25F, 0x1p-54)

/* Whether any lane is negligible, NaN or larger than `limit`, and so needs a function's long way.
 */
KV_INLINE bool is_unusual(vreal x, real limit) {
    return __builtin_expect(any_outside(magnitude(x), NEGLIGIBLE, limit), 0);
}

/* Changes only a negligible x, to another whose square is normal. */
KV_INLINE vreal off_zero(vreal x) {
    return x + NEGLIGIBLE * NEGLIGIBLE;
}

/* A function that passes through zero with that slope. It never sees a negligible x but zero. */
KV_INLINE vreal through_zero(vreal function(vreal), real slope, vreal x) {
    vint is_negligible = magnitude(x) < NEGLIGIBLE;
    return choose(is_negligible, x * slope, function(keep(~is_negligible, x)));
}
