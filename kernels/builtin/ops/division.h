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

/* Whether any of |x| / |y| may be too large for reduce_once, or y is not normal. The exponents
 * tell, and dividing to find out would be slow for just those values. */
KV_INLINE bool is_hard_division(vreal x, vreal y) {
    vint most = splat_integer((integer)(FRACTION_BITS - 1) << FRACTION_BITS);
    return any_above((vint)magnitude(x) - (vint)magnitude(y), most) ||
           any_outside(magnitude(y), REAL_MIN_NORMAL, REAL_MAX / ALL_WHOLE);
}

#if KV_LANE_BITS == 32
/* x mod y for any x, y >= 0 or NaN: long division in doubles, where no float is subnormal. Each
 * step takes off a whole multiple of y, exactly, and with it 50 of the quotient's 277 bits. Adding
 * and subtracting `rounder` makes a value of any size and sign whole; the last one is finer. */
static vreal reduce_fully(vreal x, vreal y) {
    vreal result = {0};
    ALL_LANES_AT_ONCE
    for (int lane = 0; lane < LANES; lane++) {
        double rest = x[lane], divisor = y[lane];
        divisor = divisor > 0x1p200 ? 0x1p200 : divisor;
        double inverse = 1 / divisor;
#pragma GCC unroll 6
        for (int step = 0; step < 6; step++) {
            double rounder = step < 5 ? 0x1.8p53 : 0x1.8p52;
            rest = fma(rounder - fma(rest, inverse, rounder), divisor, rest);
        }
        result[lane] = (real)(rest < 0 ? rest + divisor : rest);
    }
    return result;
}
#else
/* The largest power of two at or below x: 0 for a subnormal. */
KV_INLINE vreal binade(vreal x) {
    return keep((vint)splat(INFINITY), x);
}

/* x mod y for any x, y >= 0 or NaN: long division, nearly a significand of the quotient per step.
 * A lane that is done divides 0 by 1, as its own values may be slow ones. */
static vreal reduce_fully(vreal x, vreal y) {
    vint is_regular = (x <= REAL_MAX) & (y > 0) & (y <= REAL_MAX);
    vreal special = choose((x <= REAL_MAX) & (y > REAL_MAX), x, splat(NAN));
    x = keep(is_regular, x);
    y = choose(is_regular, y, splat(1));
    vreal normal = choose(y < REAL_MIN_NORMAL, y * ALL_WHOLE, y);
    vreal significand = normal / binade(normal);
    for (vint is_left = x >= y; any(is_left); is_left = x >= y) {
        vreal rest = keep(is_left, x);
        vreal multiple = at_least(binade(rest) * (4 / ALL_WHOLE) * significand, y);
        multiple = choose(is_left, multiple, splat(1));
        x = choose(is_left, reduce_once(rest, multiple, rest / multiple), x);
    }
    return choose(is_regular, x, special);
}
#endif

KV_INLINE vreal truncated_remainder(vreal x, vreal y) {
    vreal top = magnitude(x), bottom = magnitude(y);
    if (is_hard_division(x, y))
        return with_sign_of(reduce_fully(top, bottom), x);
    return with_sign_of(reduce_once(top, bottom, top / bottom), x);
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

#if KV_LANE_BITS == 32
/* The same in doubles. Past their whole numbers, a quotient is too far from a tie for its floor to
 * matter. */
static vreal floor_any_quotient(vreal x, vreal y) {
    vreal result = {0};
    ALL_LANES_AT_ONCE
    for (int lane = 0; lane < LANES; lane++) {
        double top = x[lane], bottom = y[lane], whole = floor(top / bottom);
        double rest = whole == 0 ? top : fma(-whole, bottom, top);
        double floored = rest * bottom < 0 ? whole - 1 : whole;
        result[lane] = (real)(fabs(top) > DBL_MAX && bottom != 0 ? NAN : floored);
    }
    return result;
}
#else
/* A large quotient's floor may be a tie where the quotient is not, so its rounding error is
 * floored and added back. */
static vreal floor_any_quotient(vreal x, vreal y) {
    vreal quotient = x / y, rest = exact_mul_add(-quotient, y, x);
    vreal rounded = quotient + floor_small_quotient(rest, y, rest / y);
    vint divides_infinity = (magnitude(x) > REAL_MAX) & (y != 0);
    vreal large = choose(magnitude(quotient) <= REAL_MAX, rounded,
                         (vreal)((vint)quotient | divides_infinity));
    return choose(magnitude(quotient) >= 2 * ALL_WHOLE, large,
                  floor_small_quotient(x, y, quotient));
}
#endif

REAL_OP(real_floor_divide) {
    if (is_hard_division(in.x, in.y))
        return floor_any_quotient(in.x, in.y);
    return floor_small_quotient(in.x, in.y, in.x / in.y);
}

REAL_OP(real_true_divide) {
    return in.x / in.y;
}

ALSO_ON_HALVES(real_true_divide, ROUNDED)

REAL_OP(real_reciprocal) {
    return 1 / in.x;
}

ALSO_ON_HALVES(real_reciprocal, ROUNDED)

static void integer_true_divide(const kv_kernel_block *block) {
    const integer *x = block->inputs[0], *y = block->inputs[1];
    float *out = block->output;
    for (int64_t start = 0, count = block->count; start < count; start += LANES) {
        fetch_all_ahead(x + start, y + start, out + start);
#pragma omp simd
        for (int64_t i = start; i < start + LANES; i++)
            out[i] = (float)x[i] / (float)y[i];
    }
}

/* Doubles divide 32-bit integers exactly enough to truncate, and unlike them divide in vectors.
 * Floats do so three times as fast, for a small dividend. */
KV_INLINE vint divide_lanes(vint x, vint y) {
#if KV_LANE_BITS == 32
    vint small = splat_integer(1 << FRACTION_BITS), quotient = {0};
    if (!any_integer_outside(x, -small, small))
        return __builtin_convertvector(
            __builtin_convertvector(x, vreal) / __builtin_convertvector(y, vreal), vint);
    ALL_LANES_AT_ONCE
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
    {"reciprocal", &kv_unary_driver, KV_FLOATS, .real = real_reciprocal,
     .halves = HALVES(real_reciprocal)},
    {"true_divide", &kv_binary_driver, KV_NUMBERS, .real = real_true_divide,
     .halves = HALVES(real_true_divide), .integer = integer_true_divide},
    {"floor_divide", &kv_binary_driver, KV_NUMBERS, .real = real_floor_divide,
     .integer = integer_floor_divide},
    {"fmod", &kv_binary_driver, KV_NUMBERS, .real = real_fmod, .integer = integer_fmod},
    {"remainder", &kv_binary_driver, KV_NUMBERS, .real = real_remainder,
     .integer = integer_remainder},
    {0},
};
