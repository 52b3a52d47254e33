/* The exact Kolmogorov-Smirnov statistic, without sorting the sample: a histogram bounds the gap
 * within each bucket, and only buckets that could hold the largest are opened. */
#pragma once

#include "daemon/judge/sampler/histogram.h"

/* The largest gap between the sample's distribution and the law's. */
typedef struct {
    double statistic;
    int64_t key;                /* where it is */
    double empirical, expected; /* the shares at or below that key */
} kv_gap;

uint64_t kv_ks_footprint(int64_t draws, kv_dtype dtype);

/* False if cancelled or out of memory. */
bool kv_ks_measure(const kv_draws *draws, const kv_histogram *histogram, kv_gap *gap);

/* The same for keys that are few enough to have been sorted. */
kv_gap kv_ks_measure_sorted(const kv_law *law, const int64_t *keys, int64_t count);
