/* Four doubles at a time, on compiler vector types. */
#pragma once

#include "kernels/tensor/bits.h"

#include <math.h>

enum { LANES = 4 };
typedef double reals __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef int64_t masks __attribute__((vector_size(8 * LANES))); /* each lane is 0 or -1 */
typedef uint64_t lane_bits __attribute__((vector_size(8 * LANES)));

KV_INLINE reals splat(double value) {
    return (reals){value, value, value, value};
}

KV_INLINE reals load(const double *values, int64_t i) {
    return *(const reals *)(values + i);
}

KV_INLINE reals load_optional(const double *values, int64_t i) {
    return values ? load(values, i) : splat(0);
}

KV_INLINE reals magnitude(reals x) {
    return (reals)((masks)x & INT64_MAX);
}

KV_INLINE masks is_nan(reals x) {
    return ~(x <= INFINITY);
}

KV_INLINE reals only(masks keep, reals x) {
    return (reals)((masks)x & keep);
}

/* Each gives `b` where `a` is NaN. Written by lane, they compile to one instruction. */
KV_INLINE reals larger(reals a, reals b) {
    reals result;
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
        result[lane] = a[lane] > b[lane] ? a[lane] : b[lane];
    return result;
}

KV_INLINE reals smaller(reals a, reals b) {
    reals result;
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
        result[lane] = a[lane] < b[lane] ? a[lane] : b[lane];
    return result;
}

KV_INLINE reals binade_of(reals x) {
    return (reals)((masks)x & 0x7ff0000000000000);
}

/* For a power of two whose reciprocal is normal. */
KV_INLINE reals reciprocal_of(reals x) {
    return (reals)(0x7fe0000000000000 - (masks)x);
}

KV_INLINE double sum_of(reals x) {
    return (x[0] + x[1]) + (x[2] + x[3]);
}

KV_INLINE double largest_of(reals x, double floor) {
    for (int lane = 0; lane < LANES; lane++)
        floor = x[lane] > floor ? x[lane] : floor;
    return floor;
}

KV_INLINE int64_t count_of(masks sums) {
    return -(sums[0] + sums[1] + sums[2] + sums[3]);
}
