/* Ops that are exact or one IEEE operation. Float lanes have more than twice the precision of the
 * 16-bit types, so rounding their result again is the same as rounding once. Integers wrap. */
#pragma once

#include "kernels/builtin/ops/map.h"

KV_INLINE vint negate(vint x) {
    return (vint)(-(vword)x);
}

KV_INLINE vint multiply(vint x, vint y) {
    return (vint)((vword)x * (vword)y);
}

REAL_OP(real_abs) {
    return magnitude(in.x);
}

INTEGER_OP(integer_abs) {
    return choose_integer(in.x < 0, negate(in.x), in.x);
}

REAL_OP(real_neg) {
    return -in.x;
}

INTEGER_OP(integer_neg) {
    return negate(in.x);
}

REAL_OP(real_sign) {
    return choose(magnitude(in.x) > 0, with_sign_of(splat(1), in.x), in.x);
}

ALSO_ON_HALVES(real_sign, EXACT)

INTEGER_OP(integer_sign) {
    return (in.x < 0) | ((in.x > 0) & 1);
}

REAL_OP(real_copysign) {
    return with_sign_of(in.x, in.y);
}

enum { HALF_SIGN = 0x8000 };

/* The first input with the last one's sign, which is first masked and then flipped. */
KV_INLINE void resign_halves(const kv_kernel_block *block, uint16_t mask, uint16_t flip) {
    const uint16_t *x = block->inputs[0], *signs = second_input(block);
    uint16_t *out = block->output;
    int64_t count = kv_in_whole_groups(block->count);
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        out[i] = (x[i] & ~HALF_SIGN) | ((signs[i] & mask) ^ flip);
}

static void halves_abs(const kv_kernel_block *block) {
    resign_halves(block, 0, 0);
}

static void halves_neg(const kv_kernel_block *block) {
    resign_halves(block, HALF_SIGN, HALF_SIGN);
}

static void halves_copysign(const kv_kernel_block *block) {
    resign_halves(block, HALF_SIGN, 0);
}

REAL_OP(real_ceil) {
    return round_up(in.x);
}

ALSO_ON_HALVES(real_ceil, EXACT)

REAL_OP(real_floor) {
    return round_down(in.x);
}

ALSO_ON_HALVES(real_floor, EXACT)

REAL_OP(real_round) {
    return round_even(in.x);
}

ALSO_ON_HALVES(real_round, EXACT)

REAL_OP(real_trunc) {
    return round_to_zero(in.x);
}

ALSO_ON_HALVES(real_trunc, EXACT)

REAL_OP(real_square) {
    return in.x * in.x;
}

ALSO_ON_HALVES(real_square, ROUNDED)

INTEGER_OP(integer_square) {
    return multiply(in.x, in.x);
}

REAL_OP(real_sqrt) {
    return square_root(in.x);
}

ALSO_ON_HALVES(real_sqrt, ROUNDED)

REAL_OP(real_add) {
    return in.x + in.y;
}

ALSO_ON_HALVES(real_add, ROUNDED)

INTEGER_OP(integer_add) {
    return (vint)((vword)in.x + (vword)in.y);
}

REAL_OP(real_sub) {
    return in.x - in.y;
}

ALSO_ON_HALVES(real_sub, ROUNDED)

INTEGER_OP(integer_sub) {
    return (vint)((vword)in.x - (vword)in.y);
}

REAL_OP(real_mul) {
    return in.x * in.y;
}

ALSO_ON_HALVES(real_mul, ROUNDED)

INTEGER_OP(integer_mul) {
    return multiply(in.x, in.y);
}

static const kv_kernel arithmetic_kernels[] = {
    {"abs", &kv_unary_driver, KV_NUMBERS, .real = real_abs, .integer = integer_abs,
     .halves = halves_abs},
    {"neg", &kv_unary_driver, KV_NUMBERS, .real = real_neg, .integer = integer_neg,
     .halves = halves_neg},
    {"sign", &kv_unary_driver, KV_NUMBERS, .real = real_sign, .halves = HALVES(real_sign),
     .integer = integer_sign},
    {"copysign", &kv_binary_driver, KV_FLOATS, .real = real_copysign, .halves = halves_copysign},
    {"ceil", &kv_unary_driver, KV_FLOATS, .real = real_ceil, .halves = HALVES(real_ceil)},
    {"floor", &kv_unary_driver, KV_FLOATS, .real = real_floor, .halves = HALVES(real_floor)},
    {"round", &kv_unary_driver, KV_FLOATS, .real = real_round, .halves = HALVES(real_round)},
    {"trunc", &kv_unary_driver, KV_FLOATS, .real = real_trunc, .halves = HALVES(real_trunc)},
    {"square", &kv_unary_driver, KV_NUMBERS, .real = real_square, .halves = HALVES(real_square),
     .integer = integer_square},
    {"sqrt", &kv_unary_driver, KV_FLOATS, .real = real_sqrt, .halves = HALVES(real_sqrt)},
    {"add", &kv_binary_driver, KV_NUMBERS, .real = real_add, .halves = HALVES(real_add),
     .integer = integer_add},
    {"sub", &kv_binary_driver, KV_NUMBERS, .real = real_sub, .halves = HALVES(real_sub),
     .integer = integer_sub},
    {"mul", &kv_binary_driver, KV_NUMBERS, .real = real_mul, .halves = HALVES(real_mul),
     .integer = integer_mul},
    {0},
};
