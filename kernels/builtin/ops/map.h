/* Makes a block function of a function on vectors:
 *
 *     REAL_OP(real_add) {
 *         return in.x + in.y;
 *     }
 *
 * The body sees the inputs' lanes as in.x and in.y, and the op's parameters as in.params. */
#pragma once

#include "kernels/builtin/isa/vector.h"
#include "kernels/builtin/kernel.h"

typedef struct {
    vreal x, y;
    real params[KV_KERNEL_PARAMS];
    double exact_params[KV_KERNEL_PARAMS];
} real_inputs;

typedef struct {
    vint x, y;
    integer params[KV_KERNEL_PARAMS]; /* limited to the dtype's range */
} integer_inputs;

/* Rounds to odd, so that narrowing the result further counts as one rounding. */
KV_INLINE float to_odd_float(double value) {
    float nearest = (float)value;
    uint32_t toward_zero = kv_float_bits(nearest) - (fabs((double)nearest) > fabs(value));
    return kv_bits_float(toward_zero | ((double)nearest != value));
}

/* The lane that the dtype stores as its value nearest to `value`. */
KV_INLINE real to_lane(double value, kv_dtype dtype) {
    return kv_dtypes[dtype].size < sizeof(float) ? to_odd_float(value) : (real)value;
}

KV_INLINE integer to_integer_lane(int64_t value, kv_dtype dtype) {
    return (integer)kv_min(kv_max(value, kv_dtypes[dtype].min), kv_dtypes[dtype].max);
}

/* A unary op's second input, which it never loads, is its first. */
KV_INLINE const void *second_input(const kv_kernel_block *block) {
    return block->inputs[block->inputs[1] != NULL];
}

KV_INLINE void map_reals(const kv_kernel_block *block, vreal function(real_inputs)) {
    const real *x = block->inputs[0], *y = second_input(block);
    real *out = block->output;
    real_inputs in;
    for (int k = 0; k < KV_KERNEL_PARAMS; k++) {
        in.exact_params[k] = block->task->params[k].value;
        in.params[k] = to_lane(in.exact_params[k], block->task->dtype);
    }
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        in.x = load(x + i);
        in.y = load(y + i);
        store(out + i, function(in));
    }
}

KV_INLINE void map_integers(const kv_kernel_block *block, vint function(integer_inputs)) {
    const real *x = block->inputs[0], *y = second_input(block);
    real *out = block->output;
    integer_inputs in;
    for (int k = 0; k < KV_KERNEL_PARAMS; k++)
        in.params[k] = to_integer_lane(block->task->params[k].integer, block->task->dtype);
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        in.x = (vint)load(x + i);
        in.y = (vint)load(y + i);
        store(out + i, (vreal)function(in));
    }
}

/* What is passed by pointer is not KV_INLINE, which gcc -Og refuses. */
#define REAL_OP(name)                                                                              \
    static inline vreal name##_lanes(real_inputs in);                                              \
    static void name(const kv_kernel_block *block) {                                               \
        map_reals(block, name##_lanes);                                                            \
    }                                                                                              \
    static inline vreal name##_lanes(real_inputs in)

#define INTEGER_OP(name)                                                                           \
    static inline vint name##_lanes(integer_inputs in);                                            \
    static void name(const kv_kernel_block *block) {                                               \
        map_integers(block, name##_lanes);                                                         \
    }                                                                                              \
    static inline vint name##_lanes(integer_inputs in)
