/* The figures of a sampler's tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KV_CDF_POINTS = 33 };

/* A figure that wasn't computed, or doesn't exist, is NaN. */
typedef struct {
    bool present;
    int64_t outside_support;
    struct {
        double statistic, p_value;
        int64_t n;
    } ks;
    double tails_p_value, independence_p_value, seeding_p_value;
    double mean, expected_mean, variance, expected_variance;

    /* For drawing the sample beside its distribution. */
    int cdf_count;
    struct {
        double x, empirical, expected;
    } cdf[KV_CDF_POINTS];
} kv_sample_stats;
