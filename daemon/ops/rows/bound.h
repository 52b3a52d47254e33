/* How far a sound kernel's sum may stray. docs/derivations/reductions.md has the derivation. */
#pragma once

#include "daemon/ops/rows/rows.h"
#include "kernels/tensor/bits.h"

#include <math.h>

/* The arithmetic that a sound kernel may use for a job. */
typedef struct {
    double unit;          /* the relative error of one operation */
    double span;          /* how many multiples of a power of two the accumulator holds exactly */
    double underflow;     /* the absolute error of one product */
    double flushed;       /* the absolute error of one input, with flush_subnormals */
    double approximation; /* the further relative error of a fast quotient, root or logarithm */
    bool tf32_factors;    /* a product's factors may be cut to TF32 */
} kv_arithmetic;

kv_arithmetic kv_arithmetic_of(const kv_spec *spec);

/* What the error of a sum depends on. */
typedef struct {
    double count;
    double magnitude, squares; /* the sums of |term| and of term^2 */
    double peak;               /* the largest |partial sum|, in order */
    double drift;              /* the error that doesn't average out */
} kv_sum_sizes;

/* A rounding errs by at most unit * |partial sum|, evenly spread, so this is 7.8 standard
 * deviations or more: a chance below 1e-14 for each result. */
#define KV_SUM_MARGIN 4.5

/* The most that summing in any usual order errs by, one rounding of each term included. */
KV_INLINE double kv_sum_error(const kv_arithmetic *arithmetic, const kv_sum_sizes *sizes) {
    double worst = (sizes->count + 1) * arithmetic->unit * sizes->magnitude;
    double partial_sums = sqrt(sizes->count + 1) * kv_larger(sqrt(sizes->squares), sizes->peak);
    double likely = KV_SUM_MARGIN * arithmetic->unit * partial_sums + sizes->drift;
    bool squares_may_underflow = sizes->magnitude < 0x1p-450;
    return (!squares_may_underflow & (likely < worst)) ? likely : worst;
}

/* Whether a sum is so short that its drift can't change kv_sum_error. */
KV_INLINE bool kv_sum_is_short(int64_t count) {
    return (double)(count + 1) <= KV_SUM_MARGIN;
}

/* Whether multiples of `quantum` add up without rounding, in any order. */
KV_INLINE bool kv_sum_is_exact(const kv_arithmetic *arithmetic, const kv_sum_sizes *sizes,
                               double quantum) {
    return sizes->magnitude <= arithmetic->span * quantum;
}

/* Adding a term to a partial sum rounds the term to that sum's spacing. These roundings cancel only
 * if terms vary widely enough, so they are added up: for the peak's spacing, and the next two. */
typedef struct {
    double coarse, middle, fine;
} kv_drift;

/* A power of two whose spacing as a double is that of `peak` in the accumulator. */
KV_INLINE double kv_drift_shifter(const kv_arithmetic *arithmetic, double peak) {
    return kv_binade(peak) * (0x1p53 / arithmetic->span);
}

KV_INLINE double kv_rounding_at(double shifter, double term) {
    double toward = copysign(shifter, term);
    return ((term + toward) - toward) - term;
}

KV_INLINE void kv_drift_add(kv_drift *drift, double shifter, double term) {
    drift->coarse += kv_rounding_at(shifter, term);
    drift->middle += kv_rounding_at(shifter / 2, term);
    drift->fine += kv_rounding_at(shifter / 4, term);
}

KV_INLINE double kv_drift_size(const kv_drift *drift) {
    return fabs(drift->coarse) + fabs(drift->middle) + fabs(drift->fine);
}
