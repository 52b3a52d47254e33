/* The uint64 forms of the ops that would take a lane's top bit for a sign. The others need none,
 * and the narrower unsigned types never reach that bit. */
#pragma once

#include "kernels/builtin/ops/cast.h"

INTEGER_OP(uint64_copy) {
    return in.x;
}

INTEGER_OP(uint64_sign) {
    return (in.x != 0) & 1;
}

INTEGER_OP(uint64_heaviside) {
    return choose_integer(in.x == 0, in.y, splat_integer(1));
}

INTEGER_OP(uint64_maximum) {
    return choose_integer((vword)in.x > (vword)in.y, in.x, in.y);
}

INTEGER_OP(uint64_minimum) {
    return choose_integer((vword)in.x < (vword)in.y, in.x, in.y);
}

/* Division by zero is undefined, and mustn't trap. */
KV_INLINE vword nonzero(vint divisor) {
    return (vword)choose_integer(divisor == 0, splat_integer(1), divisor);
}

INTEGER_OP(uint64_floor_divide) {
    return (vint)((vword)in.x / nonzero(in.y));
}

INTEGER_OP(uint64_remainder) {
    return (vint)((vword)in.x % nonzero(in.y));
}

INTEGER_OP(uint64_pow) {
    vword base = (vword)in.x, power = (vword)splat_integer(1);
    for (vword bits = (vword)in.y; any(bits != 0); bits >>= 1, base *= base)
        power = (vword)choose_integer((bits & 1) == 0, (vint)power, (vint)(power * base));
    return (vint)power;
}

static void uint64_true_divide(const kv_kernel_block *block) {
    const word *x = block->inputs[0], *y = block->inputs[1];
    for (int64_t i = 0; i < block->count; i++)
        ((float *)block->output)[i] = (float)x[i] / (float)y[i];
}

static word bound_of(keval_param param) {
    return param.value < 0 ? 0 : (word)param.integer;
}

static void uint64_clamp(const kv_kernel_block *block) {
    const word *x = block->inputs[0];
    word low = bound_of(block->task->params[0]), high = bound_of(block->task->params[1]);
    for (int64_t i = 0, count = block->count; i < count; i++) {
        word raised = x[i] < low ? low : x[i];
        ((word *)block->output)[i] = raised > high ? high : raised;
    }
}

/* Whether input `lesser` is below the other, or with `negated` is not. */
KV_INLINE void compare_words(const kv_kernel_block *block, int lesser, bool negated) {
    const word *x = block->inputs[lesser], *y = block->inputs[!lesser];
    for (int64_t i = 0, count = block->count; i < count; i++)
        ((uint8_t *)block->output)[i] = (x[i] < y[i]) != negated;
}

static void uint64_lt(const kv_kernel_block *block) {
    compare_words(block, 0, false);
}

static void uint64_le(const kv_kernel_block *block) {
    compare_words(block, 1, true);
}

static void uint64_gt(const kv_kernel_block *block) {
    compare_words(block, 1, false);
}

static void uint64_ge(const kv_kernel_block *block) {
    compare_words(block, 0, true);
}

/* Halving to odd brings a large value into int64 without changing how it rounds. */
KV_INLINE double word_to_odd_double(word value) {
    return value >> 63 ? 2 * to_odd_double((int64_t)(value >> 1 | (value & 1)))
                       : to_odd_double((int64_t)value);
}

static void uint64_cast(const kv_kernel_block *block) {
    const word *x = block->inputs[0];
    kv_dtype dtype = block->task->output_dtype;
    if (!kv_dtypes[dtype].is_float)
        integer_cast(block);
    else if (dtype == KV_FLOAT64)
        for (int64_t i = 0; i < block->count; i++)
            ((double *)block->output)[i] = (double)x[i];
    else
        for (int64_t i = 0; i < block->count; i++)
            ((float *)block->output)[i] =
                dtype == KV_FLOAT32 ? (float)x[i] : to_odd_float(word_to_odd_double(x[i]));
}

enum { UINT64_ONLY = 1 << KV_UINT64 };

static const kv_kernel uint64_kernels[] = {
    {"abs", &kv_unary_driver, UINT64_ONLY, .integer = uint64_copy},
    {"relu", &kv_unary_driver, UINT64_ONLY, .integer = uint64_copy},
    {"sign", &kv_unary_driver, UINT64_ONLY, .integer = uint64_sign},
    {"cast", &kv_unary_driver, UINT64_ONLY, .integer = uint64_cast},
    {"clamp", &kv_unary_driver, UINT64_ONLY, .integer = uint64_clamp, .params = {"min", "max"}},
    {"heaviside", &kv_binary_driver, UINT64_ONLY, .integer = uint64_heaviside},
    {"maximum", &kv_binary_driver, UINT64_ONLY, .integer = uint64_maximum},
    {"minimum", &kv_binary_driver, UINT64_ONLY, .integer = uint64_minimum},
    {"true_divide", &kv_binary_driver, UINT64_ONLY, .integer = uint64_true_divide},
    {"floor_divide", &kv_binary_driver, UINT64_ONLY, .integer = uint64_floor_divide},
    {"fmod", &kv_binary_driver, UINT64_ONLY, .integer = uint64_remainder},
    {"remainder", &kv_binary_driver, UINT64_ONLY, .integer = uint64_remainder},
    {"pow", &kv_binary_driver, UINT64_ONLY, .integer = uint64_pow},
    {"pow_scalar", &kv_binary_driver, UINT64_ONLY, .integer = uint64_pow},
    {"lt", &kv_comparison_driver, UINT64_ONLY, .integer = uint64_lt},
    {"le", &kv_comparison_driver, UINT64_ONLY, .integer = uint64_le},
    {"gt", &kv_comparison_driver, UINT64_ONLY, .integer = uint64_gt},
    {"ge", &kv_comparison_driver, UINT64_ONLY, .integer = uint64_ge},
    {0},
};
