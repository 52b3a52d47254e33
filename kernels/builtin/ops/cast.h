/* Casts, from the input's lane type to the output's. On the way to a float narrower than its lanes,
 * each step rounds to odd, so that only the last one counts. */
#pragma once

#include "kernels/builtin/ops/map.h"

KV_INLINE double to_odd_double(int64_t value) {
    const int64_t exact_below = INT64_C(1) << DBL_MANT_DIG, dropped = 0x7ff;
    bool is_exact = KV_LANE_BITS == 32 || (value < exact_below && value > -exact_below);
    return (double)(is_exact ? value : (value & ~dropped) | (value & dropped ? dropped + 1 : 0));
}

/* What an integer can't hold is undefined, and gives its minimum. */
static void cast_reals(const real *restrict x, int64_t count, kv_dtype dtype, void *restrict out) {
    count = kv_in_whole_groups(count);
    if (dtype == KV_BOOL)
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)out)[i] = x[i] != 0;
    else if (dtype == KV_UINT64)
        for (int64_t i = 0; i < count; i++)
            ((uint64_t *)out)[i] = (uint64_t)(x[i] > 0 && x[i] < 0x1p64F ? x[i] : 0);
    else if (!kv_dtypes[dtype].is_float && kv_lane_size(dtype) == 8)
        for (int64_t i = 0; i < count; i++)
            ((int64_t *)out)[i] = (int64_t)(x[i] > -0x1p63F && x[i] < 0x1p63F ? x[i] : -0x1p63F);
    else if (!kv_dtypes[dtype].is_float)
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)out)[i] = (int32_t)(x[i] > -0x1p31F && x[i] < 0x1p31F ? x[i] : -0x1p31F);
    else if (dtype == KV_FLOAT64)
        for (int64_t i = 0; i < count; i++)
            ((double *)out)[i] = x[i];
    else if (dtype == KV_FLOAT32 || KV_LANE_BITS == 32)
        for (int64_t i = 0; i < count; i++)
            ((float *)out)[i] = (float)x[i];
    else
        for (int64_t i = 0; i < count; i++)
            ((float *)out)[i] = to_odd_float(x[i]);
}

static void cast_integers(const integer *restrict x, int64_t count, kv_dtype dtype,
                          void *restrict out) {
    count = kv_in_whole_groups(count);
    if (dtype == KV_BOOL)
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)out)[i] = x[i] != 0;
    else if (!kv_dtypes[dtype].is_float && kv_lane_size(dtype) == 8)
        for (int64_t i = 0; i < count; i++)
            ((int64_t *)out)[i] = x[i];
    else if (!kv_dtypes[dtype].is_float)
        for (int64_t i = 0; i < count; i++)
            ((uint32_t *)out)[i] = (uint32_t)x[i];
    else if (dtype == KV_FLOAT64)
        for (int64_t i = 0; i < count; i++)
            ((double *)out)[i] = (double)x[i];
    else if (dtype == KV_FLOAT32)
        for (int64_t i = 0; i < count; i++)
            ((float *)out)[i] = (float)x[i];
    else
        for (int64_t i = 0; i < count; i++)
            ((float *)out)[i] = to_odd_float(to_odd_double(x[i]));
}

REAL_OP(real_copy) {
    return in.x;
}

static void real_cast(const kv_kernel_block *block) {
    if (kv_share_lanes(block->task->dtype, block->task->output_dtype))
        real_copy(block);
    else
        cast_reals(block->inputs[0], block->count, block->task->output_dtype, block->output);
}

/* A cast in place is to the same dtype, and has nothing to do. */
static void integer_cast(const kv_kernel_block *block) {
    if (block->output != block->inputs[0])
        cast_integers(block->inputs[0], block->count, block->task->output_dtype, block->output);
}

static const kv_kernel cast_kernels[] = {
    {"cast", &kv_unary_driver, KV_NUMBERS | KV_FLOAT8S | KV_BOOLS, .real = real_cast,
     .integer = integer_cast},
    {0},
};
