/* The screen's sums: double-double, with a running account of what even that loses. */
#pragma once

#include "daemon/ops/rows/row.h"

typedef struct {
    kv_pair total;
    double lost; /* zero while `total` is exact */
    kv_sum_sizes sizes;
} kv_pair_sum;

/* Leaves `total` unnormalised: read it through kv_pair_sum_total. */
KV_INLINE void kv_pair_sum_add(kv_pair_sum *running, kv_pair term) {
    kv_pair highs = kv_two_sum(running->total.high, term.high);
    kv_pair carry = kv_two_sum(highs.low, term.low);
    kv_pair lows = kv_two_sum(running->total.low, carry.high);
    running->total = (kv_pair){highs.high, lows.high};
    running->lost += fabs(carry.low) + fabs(lows.low);
    running->sizes.count++;
    running->sizes.magnitude += fabs(term.high);
    running->sizes.squares += term.high * term.high;
    running->sizes.peak = kv_larger(fabs(highs.high), running->sizes.peak);
}

KV_INLINE kv_pair kv_pair_sum_total(const kv_pair_sum *running) {
    return kv_two_sum(running->total.high, running->total.low);
}

/* Doubled for the rounding of `lost` itself. */
KV_INLINE double kv_pair_sum_doubt(const kv_pair_sum *running) {
    return 2 * running->lost;
}

/* The terms of a sum, as a function of a row's values. */
typedef struct kv_terms kv_terms;
struct kv_terms {
    void (*compute)(const kv_terms *self, const double *values, int64_t count, double *high,
                    double *low);
    double scale;   /* a power of two that multiplies each value */
    kv_pair centre; /* then this is subtracted */
};

/* Each value's distance from the centre, and its square. */
void kv_terms_deviations(const kv_terms *self, const double *values, int64_t count, double *high,
                         double *low);
void kv_terms_squares(const kv_terms *self, const double *values, int64_t count, double *high,
                      double *low);

/* A power of two that keeps squares of values up to `largest`, and their sums, within a double. */
double kv_safe_scale(double largest);

/* Sums a row's terms, which are finite. The drift is left at zero. */
kv_pair_sum kv_sum_row(kv_row *row, const kv_terms *terms);

/* kv_sum_error, after a second pass to measure the drift. */
double kv_sum_row_error(kv_row *row, const kv_terms *terms, kv_sum_sizes sizes);
