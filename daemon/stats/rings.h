/* Exact tests of association between bits, whatever the chance of a one.
 *
 * Bits stand on a ring of prime length, so that steps of any size visit them all. Given the number
 * of ones, the number of ones that are followed by a one is then hypergeometric, as in the runs
 * test. */
#pragma once

#include <stdint.h>

typedef struct {
    const uint64_t *words; /* lowest bit first, with one readable word to spare */
    int64_t length;
} kv_ring;

typedef struct {
    double p_value; /* allows for the number of lags tried */
    int64_t lag;    /* the least likely one */
    double correlation;
} kv_association;

/* The largest prime at or below `bits`, which is at least 2. */
int64_t kv_ring_length(int64_t bits);

/* Pairs bit i of `a` with bit i + lag of `b`, for each lag. The rings are equally long, and longer
 * than any lag. They are independent, or else the same, and then no lag is 0. */
kv_association kv_ring_association(kv_ring a, kv_ring b, const int64_t *lags, int lag_count);
