/* One pass for what lies at a sample's ends: values outside the support, infinities, and counts
 * beyond far quantiles. It takes the moments on the way. */
#pragma once

#include "daemon/judge/sampler/draws.h"

enum { KV_MAX_MARKS = 24 };

/* A far quantile, with the draws above it or, at the lower end, at or below it. */
typedef struct {
    int64_t key, count;
} kv_mark;

/* Each pair has the lower end first. */
typedef struct {
    int64_t nans, infinities[2];
    int64_t outside; /* the support: the NaNs too, but not infinities where it has no end */
    int64_t at_excluded_bound;
    int mark_counts[2];
    kv_mark marks[2][KV_MAX_MARKS]; /* outwards */

    /* Of the finite draws. */
    double least, most;
    kv_moments moments;
} kv_census;

/* False if cancelled. */
bool kv_census_take(const kv_draws *draws, bool with_moments, kv_census *census);
