/* Runs of draws that occur twice, at any distance, in one sample or in two seeds' samples.
 *
 * The chance that given draws recur at a given place is the product of their own chances. That
 * product, times the number of pairs of places, bounds the p-value. */
#pragma once

#include "daemon/judge/sampler/anchors.h"
#include "daemon/judge/sampler/histogram.h"

/* The first sample's anchors, found by hash. */
typedef struct {
    kv_anchors anchors;
    int slot_bits;
    uint32_t *slots; /* the number of the first anchor with a hash, plus 1, under a tag */

    /* Set where the sample strays from its law: values then count as being as likely as they are
     * common, so that a wrong distribution isn't also called a repeat. */
    const kv_histogram *observed;
} kv_repeats;

/* With the next seed's anchors. */
uint64_t kv_repeats_footprint(int64_t draws);

/* Indexes the first sample and tests it against itself. Both are false if cancelled. */
bool kv_repeats_test(kv_repeats *repeats, const kv_draws *draws, kv_finding *finding);
bool kv_repeats_test_next_seed(const kv_repeats *repeats, const kv_draws *draws,
                               kv_finding *finding);

void kv_repeats_free(kv_repeats *repeats);
