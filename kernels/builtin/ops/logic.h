/* Comparisons, selection and bitwise ops. */
#pragma once

#include "kernels/builtin/ops/map.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4, NEGATED = 8 };

KV_INLINE bool relation_holds(int relation, bool is_less, bool is_equal, bool is_greater) {
    bool holds = (relation & LESS && is_less) | (relation & EQUAL && is_equal) |
                 (relation & GREATER && is_greater);
    return relation & NEGATED ? !holds : holds;
}

KV_INLINE void compare_as(const kv_kernel_block *block, int relation, bool is_float) {
    const real *x = block->inputs[0], *y = block->inputs[1];
    const integer *m = block->inputs[0], *n = block->inputs[1];
    uint8_t *out = block->output;
    for (int64_t start = 0, count = block->count; start < count; start += KV_GROUP) {
        fetch_group_ahead(x + start);
        fetch_group_ahead(y + start);
        fetch_ahead(out + start);
#pragma omp simd
        for (int64_t i = start; i < start + KV_GROUP; i++)
            out[i] = is_float ? relation_holds(relation, x[i]<y[i], x[i] == y[i], x[i]> y[i])
                              : relation_holds(relation, m[i]<n[i], m[i] == n[i], m[i]> n[i]);
    }
}

KV_INLINE void compare(const kv_kernel_block *block, int relation) {
    if (kv_dtypes[block->task->dtype].is_float)
        compare_as(block, relation, true);
    else
        compare_as(block, relation, false);
}

static void any_eq(const kv_kernel_block *block) {
    compare(block, EQUAL);
}

static void any_ne(const kv_kernel_block *block) {
    compare(block, EQUAL | NEGATED);
}

static void any_lt(const kv_kernel_block *block) {
    compare(block, LESS);
}

static void any_le(const kv_kernel_block *block) {
    compare(block, LESS | EQUAL);
}

static void any_gt(const kv_kernel_block *block) {
    compare(block, GREATER);
}

static void any_ge(const kv_kernel_block *block) {
    compare(block, GREATER | EQUAL);
}

static void any_where(const kv_kernel_block *block) {
    const int32_t *condition = block->inputs[0];
    const real *yes = block->inputs[1], *no = block->inputs[2];
    real *out = block->output;
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        vint flags = __builtin_convertvector(*(const unaligned_vint32 *)(condition + i), vint);
        store(out + i, choose(flags == 0, load(no + i), load(yes + i)));
    }
}

/* NaN if either is, and +0 for zeros of both signs. */
KV_INLINE vreal larger(vreal x, vreal y) {
    vint agreed = (vint)at_least(x, y) & (vint)at_least(y, x);
    return (vreal)(agreed | is_nan(x) | is_nan(y));
}

KV_INLINE vreal smaller(vreal x, vreal y) {
    return (vreal)((vint)at_most(x, y) | (vint)at_most(y, x));
}

KV_INLINE vint larger_integer(vint x, vint y) {
    return choose_integer(x > y, x, y);
}

KV_INLINE vint smaller_integer(vint x, vint y) {
    return choose_integer(x < y, x, y);
}

REAL_OP(real_maximum) {
    return larger(in.x, in.y);
}

ALSO_ON_HALVES(real_maximum, EXACT)

INTEGER_OP(integer_maximum) {
    return larger_integer(in.x, in.y);
}

REAL_OP(real_minimum) {
    return smaller(in.x, in.y);
}

ALSO_ON_HALVES(real_minimum, EXACT)

INTEGER_OP(integer_minimum) {
    return smaller_integer(in.x, in.y);
}

REAL_OP(real_clamp) {
    return at_most(at_least(in.x, splat(in.params[0])), splat(in.params[1]));
}

INTEGER_OP(integer_clamp) {
    return smaller_integer(larger_integer(in.x, splat_integer(in.params[0])),
                           splat_integer(in.params[1]));
}

REAL_OP(real_heaviside) {
    vint propagates = is_nan(in.x) & (splat(in.params[0]) != 0);
    return choose(in.x == 0, in.y, (vreal)((vint)keep(in.x > 0, splat(1)) | propagates));
}

ALSO_ON_HALVES(real_heaviside, EXACT)

INTEGER_OP(integer_heaviside) {
    return choose_integer(in.x == 0, in.y, (in.x > 0) & 1);
}

INTEGER_OP(integer_and) {
    return in.x & in.y;
}

INTEGER_OP(integer_or) {
    return in.x | in.y;
}

INTEGER_OP(integer_xor) {
    return in.x ^ in.y;
}

INTEGER_OP(integer_not) {
    return ~in.x;
}

INTEGER_OP(bool_not) {
    return (in.x == 0) & 1;
}

static void any_not(const kv_kernel_block *block) {
    (block->task->dtype == KV_BOOL ? bool_not : integer_not)(block);
}

enum { ORDERED = KV_NUMBERS | KV_BOOLS, BITWISE = KV_INTEGERS | KV_BOOLS };

static const kv_kernel logic_kernels[] = {
    {"eq", &kv_comparison_driver, ORDERED, .real = any_eq, .integer = any_eq},
    {"ne", &kv_comparison_driver, ORDERED, .real = any_ne, .integer = any_ne},
    {"lt", &kv_comparison_driver, ORDERED, .real = any_lt, .integer = any_lt},
    {"le", &kv_comparison_driver, ORDERED, .real = any_le, .integer = any_le},
    {"gt", &kv_comparison_driver, ORDERED, .real = any_gt, .integer = any_gt},
    {"ge", &kv_comparison_driver, ORDERED, .real = any_ge, .integer = any_ge},
    {"where", &kv_ternary_driver, ORDERED, .real = any_where, .integer = any_where},
    {"maximum", &kv_binary_driver, KV_NUMBERS, .real = real_maximum, .halves = HALVES(real_maximum),
     .integer = integer_maximum},
    {"minimum", &kv_binary_driver, KV_NUMBERS, .real = real_minimum, .halves = HALVES(real_minimum),
     .integer = integer_minimum},
    {"clamp", &kv_unary_driver, KV_NUMBERS, .real = real_clamp, .integer = integer_clamp,
     .params = {"min", "max"}},
    {"heaviside", &kv_binary_driver, KV_NUMBERS, .real = real_heaviside,
     .halves = HALVES(real_heaviside), .integer = integer_heaviside, .params = {"propagate_nan"}},
    {"bitwise_and", &kv_binary_driver, BITWISE, .integer = integer_and},
    {"bitwise_or", &kv_binary_driver, BITWISE, .integer = integer_or},
    {"bitwise_xor", &kv_binary_driver, BITWISE, .integer = integer_xor},
    {"bitwise_not", &kv_unary_driver, BITWISE, .integer = any_not},
    {0},
};
