/* What comparing an output with its reference has seen so far. Tallies of parts merge in order, so
 * that the figures don't depend on which thread did what. */
#pragma once

#include "daemon/model/result.h"

/* Signs of a cause, counted among the mismatches. */
typedef enum {
    KV_SIGN_POISON,    /* the element still holds what the judge put there */
    KV_SIGN_FLUSHED,   /* right, if subnormals count as zero */
    KV_SIGN_TRUNCATED, /* the neighbour toward zero */
    KV_SIGN_NEIGHBOUR, /* either neighbour */
    KV_SIGN_ZERO_SIGN,
    KV_SIGN_NOT_FINITE,    /* where the inputs and the result are */
    KV_SIGN_SPECIAL_INPUT, /* an input is a zero, an infinity or NaN */
    KV_SIGN_LARGE_INTEGER, /* an integer input or result is beyond float32's whole numbers */
    KV_SIGN_END
} kv_sign;

typedef struct {
    /* The counts and maxima; the means are filled in by kv_tally_report. */
    kv_value_stats stats;

    int64_t measured; /* elements with a finite error */
    long double squared_errors, signed_ulps;
    int64_t bias_count;
    double bias_sum, relative_sum;
    int64_t false_zeros;

    /* Elements whose expected value isn't 0, and those where 0 would have been wrong. */
    int64_t nonzero, zero_misses;
    double zero_squares; /* what zeros would have added to the pool */

    int64_t signs[KV_SIGN_END];
    int64_t first_mismatch, last_mismatch;

    /* Worst first. Until kv_tally_report, an index is its row-major number alone. */
    int worst_count;
    kv_worst worst[KV_MAX_WORST];
} kv_tally;

/* Whether an element would enter the worst list. */
bool kv_tally_wants(const kv_tally *tally, bool wrong, double ulp);
void kv_tally_offer(kv_tally *tally, const kv_worst *element);

void kv_tally_count_ulps(kv_tally *tally, double ulps);
void kv_tally_merge(kv_tally *total, const kv_tally *part);

/* Adds counts, and keeps the larger maxima. */
void kv_stats_merge(kv_value_stats *total, const kv_value_stats *part);

/* Why the output as a whole misses the limits. */
typedef enum {
    KV_MEETS_LIMITS,
    KV_TOO_MANY_WRONG,
    KV_BIASED,
    KV_WRONG_TOGETHER,
    KV_MEAN_TOO_LARGE,
    KV_TOO_MANY_ZEROS
} kv_shortfall;
kv_shortfall kv_tally_shortfall(const kv_tally *tally, const kv_limits *limits);

/* Whether an output of all zeros would have passed, although it shouldn't be all zeros. */
bool kv_tally_is_vacuous(const kv_tally *tally, const kv_limits *limits);

/* Sets the result's stats and worst elements. */
void kv_tally_report(const kv_tally *tally, const kv_shape *shape, kv_result *result);
