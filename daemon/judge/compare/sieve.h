/* The fast pass over a block: tallies the elements that pass beyond doubt, and marks the rest. */
#pragma once

#include "daemon/judge/compare/comparison.h"
#include "daemon/judge/compare/tally.h"

/* Stands in `ulps` for an element that is left to element.h. */
enum { KV_UNSETTLED = -1 };

typedef struct {
    int64_t unsettled;
    double max_ulp;
    _Alignas(64) double ulps[KV_BLOCK]; /* each settled element's error */
} kv_sieved;

/* `output` is the block's elements, packed. The tally's `elements` already counts them. */
void kv_sieve_reals(const kv_comparison *comparison, const kv_reference_block *block,
                    const void *output, kv_tally *tally, kv_sieved *sieved);
void kv_sieve_integers(const kv_reference_block *block, const int64_t *actual, kv_tally *tally,
                       kv_sieved *sieved);
