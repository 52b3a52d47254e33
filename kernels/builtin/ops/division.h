/* Quotients and remainders, correctly rounded whatever the quotient's size. Integer division by
 * zero is undefined, and does not trap. */
#pragma once

#include "kernels/builtin/ops/arithmetic.h"

/* x mod y, exactly, for x >= 0, a finite y > 0 and a quotient below ALL_WHOLE. The rounded quotient
 * is the true one's floor, or one more. */
KV_INLINE vreal reduce_once(vreal x, vreal y, vreal quotient) {
    vreal rest = exact_mul_add(-round_to_zero(quotient), y, x);
    return rest + keep(rest < 0, y);
}

/* The largest power of two at or below x: 0 for a subnormal. */
KV_INLINE vreal binade(vreal x) {
    return keep((vint)splat(INFINITY), x);
}

/* x mod y for any x, y >= 0 or NaN: long division, nearly a significand of the quotient per step.
 */
static vreal reduce_fully(vreal x, vreal y) {
    vint is_regular = (x <= REAL_MAX) & (y > 0) & (y <= REAL_MAX);
    vreal special = choose((x <= REAL_MAX) & (y > REAL_MAX), x, splat(NAN));
    x = keep(is_regular, x);
    y = choose(is_regular, y, splat(1));
    vreal normal = choose(y < REAL_MIN_NORMAL, y * ALL_WHOLE, y);
    vreal significand = normal / binade(normal);
    while (any(x >= y)) {
        vreal multiple = at_least(binade(x) * (4 / ALL_WHOLE) * significand, y);
        x = reduce_once(x, multiple, x / multiple);
    }
    return choose(is_regular, x, special);
}

KV_INLINE vreal truncated_remainder(vreal x, vreal y) {
    vreal top = magnitude(x), bottom = magnitude(y), quotient = top / bottom;
    bool is_hard = any(~((quotient < ALL_WHOLE) & (bottom <= REAL_MAX)));
    return with_sign_of(is_hard ? reduce_fully(top, bottom) : reduce_once(top, bottom, quotient),
                        x);
}

/* Whether x is neither zero nor of y's sign. */
KV_INLINE vint opposes(vreal x, vreal y) {
    return (x != 0) & (with_sign_of(x, y) != x);
}

REAL_OP(real_fmod) {
    return truncated_remainder(in.x, in.y);
}

REAL_OP(real_remainder) {
    vreal rest = truncated_remainder(in.x, in.y);
    return with_sign_of(rest + keep(opposes(rest, in.y), in.y), in.y);
}

/* floor(x / y), exactly, if that is at most 2 * ALL_WHOLE. */
KV_INLINE vreal floor_small_quotient(vreal x, vreal y, vreal quotient) {
    vreal whole = round_down(quotient);
    vreal rest = choose(whole == 0, x, exact_mul_add(-whole, y, x));
    return whole - keep(opposes(rest, y), splat(1));
}

/* A large quotient's floor may be a tie where the quotient is not, so its rounding error is
 * floored and added back. */
static vreal floor_large_quotient(vreal x, vreal y, vreal quotient) {
    vreal rest = exact_mul_add(-quotient, y, x);
    vreal rounded = quotient + floor_small_quotient(rest, y, rest / y);
    vint divides_infinity = (magnitude(x) > REAL_MAX) & (y != 0);
    return choose(magnitude(quotient) <= REAL_MAX, rounded,
                  (vreal)((vint)quotient | divides_infinity));
}

REAL_OP(real_floor_divide) {
    vreal quotient = in.x / in.y, whole = floor_small_quotient(in.x, in.y, quotient);
    vint is_large = magnitude(quotient) >= 2 * ALL_WHOLE;
    return any(is_large) ? choose(is_large, floor_large_quotient(in.x, in.y, quotient), whole)
                         : whole;
}

REAL_OP(real_true_divide) {
    return in.x / in.y;
}

REAL_OP(real_reciprocal) {
    return 1 / in.x;
}

static void integer_true_divide(const kv_kernel_block *block) {
    const integer *x = block->inputs[0], *y = block->inputs[1];
    float *out = block->output;
    int64_t count = block->count;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        out[i] = (float)x[i] / (float)y[i];
}

/* Doubles divide 32-bit integers exactly enough to truncate, and unlike them divide in vectors. */
KV_INLINE vint divide_lanes(vint x, vint y) {
#if KV_LANE_BITS == 32
    vint quotient = {0};
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
        quotient[lane] = (integer)((double)x[lane] / y[lane]);
    return quotient;
#else
    return x / y;
#endif
}

/* Dividing the minimum by -1 would trap too. */
KV_INLINE vint truncated_quotient(vint x, vint y) {
    vint quotient = divide_lanes(x, choose_integer((y == 0) | (y == -1), splat_integer(1), y));
    return choose_integer(y == -1, negate(x), quotient);
}

KV_INLINE vint left_over(vint x, vint y, vint quotient) {
    return (vint)((vword)x - (vword)multiply(quotient, y));
}

KV_INLINE vint integer_opposes(vint x, vint y) {
    return (x != 0) & ((x ^ y) < 0);
}

INTEGER_OP(integer_fmod) {
    return left_over(in.x, in.y, truncated_quotient(in.x, in.y));
}

INTEGER_OP(integer_remainder) {
    vint rest = integer_fmod_lanes(in);
    return rest + (integer_opposes(rest, in.y) & in.y);
}

INTEGER_OP(integer_floor_divide) {
    vint quotient = truncated_quotient(in.x, in.y);
    return (vint)((vword)quotient + (vword)integer_opposes(left_over(in.x, in.y, quotient), in.y));
}

static const kv_kernel division_kernels[] = {
    {"reciprocal", &kv_unary_driver, KV_FLOATS, .real = real_reciprocal},
    {"true_divide", &kv_binary_driver, KV_NUMBERS, .real = real_true_divide,
     .integer = integer_true_divide},
    {"floor_divide", &kv_binary_driver, KV_NUMBERS, .real = real_floor_divide,
     .integer = integer_floor_divide},
    {"fmod", &kv_binary_driver, KV_NUMBERS, .real = real_fmod, .integer = integer_fmod},
    {"remainder", &kv_binary_driver, KV_NUMBERS, .real = real_remainder,
     .integer = integer_remainder},
    {0},
};
