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

KV_INLINE real_inputs real_params(const kv_kernel_task *task) {
    real_inputs in = {0};
    for (int k = 0; k < KV_KERNEL_PARAMS; k++) {
        in.exact_params[k] = task->params[k].value;
        in.params[k] = to_lane(in.exact_params[k], task->dtype);
    }
    return in;
}

KV_INLINE void fetch_all_ahead(const void *x, const void *y, const void *out) {
    fetch_ahead(x);
    fetch_ahead(y);
    fetch_ahead(out);
}

KV_INLINE void fetch_group_ahead(const real *group) {
    for (size_t i = 0; i < KV_GROUP; i += CACHE_LINE / sizeof(real))
        fetch_ahead(group + i);
}

KV_INLINE void map_reals(const kv_kernel_block *block, vreal function(real_inputs)) {
    const real *x = block->inputs[0], *y = second_input(block);
    real *out = block->output;
    real_inputs in = real_params(block->task);
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        fetch_all_ahead(x + i, y + i, out + i);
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
        fetch_all_ahead(x + i, y + i, out + i);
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

#if KV_LANE_BITS == 32
#define UPPER_HALF 0xffff0000

typedef struct {
    vreal even, odd;
} bfloat16_pairs;

/* A lane loads two elements, each of which is a float's upper half. */
KV_INLINE bfloat16_pairs load_bfloat16s(const uint16_t *from) {
    vword pairs;
    memcpy(&pairs, from, sizeof pairs);
    return (bfloat16_pairs){(vreal)(pairs << 16), (vreal)(pairs & UPPER_HALF)};
}
#endif

/* A cheap op would spend most of its time on the driver's conversions of 16-bit floats. So
 * ALSO_ON_HALVES makes a block function that converts in registers, and HALVES names it. */
#ifdef HAS_HALVES
/* Whether an op's results on bfloat16 are bfloat16 already. If not, its NaNs must be its inputs' or
 * the processor's, whose low bits are clear. */
typedef enum { EXACT, ROUNDED } result_kind;

KV_INLINE vword to_upper_half(vreal x, result_kind kind) {
    return kind == EXACT ? (vword)x : (vword)x + 0x7fff + ((vword)x >> 16 & 1);
}

KV_INLINE void map_bfloat16s(const kv_kernel_block *block, vreal function(real_inputs),
                             result_kind kind) {
    const uint16_t *x = block->inputs[0], *y = second_input(block);
    uint16_t *out = block->output;
    real_inputs even = real_params(block->task), odd = even;
    for (int64_t i = 0, count = block->count; i < count; i += 2 * LANES) {
        fetch_all_ahead(x + i, y + i, out + i);
        bfloat16_pairs xs = load_bfloat16s(x + i), ys = load_bfloat16s(y + i);
        even.x = xs.even;
        even.y = ys.even;
        odd.x = xs.odd;
        odd.y = ys.odd;
        vword results = to_upper_half(function(even), kind) >> 16 |
                        (to_upper_half(function(odd), kind) & UPPER_HALF);
        memcpy(out + i, &results, sizeof results);
    }
}

KV_INLINE void map_float16s(const kv_kernel_block *block, vreal function(real_inputs)) {
    const uint16_t *x = block->inputs[0], *y = second_input(block);
    uint16_t *out = block->output;
    real_inputs in = real_params(block->task);
    for (int64_t i = 0, count = block->count; i < count; i += LANES) {
        fetch_all_ahead(x + i, y + i, out + i);
        in.x = load_halves(x + i);
        in.y = load_halves(y + i);
        store_halves(out + i, function(in));
    }
}

#define HALVES(name) name##_on_halves
#define ALSO_ON_HALVES(name, kind)                                                                 \
    static void HALVES(name)(const kv_kernel_block *block) {                                       \
        if (block->task->dtype == KV_BFLOAT16)                                                     \
            map_bfloat16s(block, name##_lanes, kind);                                              \
        else                                                                                       \
            map_float16s(block, name##_lanes);                                                     \
    }
#else
#define HALVES(name) NULL
#define ALSO_ON_HALVES(name, kind)
#endif
