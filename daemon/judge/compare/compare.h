/* Holds an output to its reference. */
#pragma once

#include "daemon/base/executor.h"
#include "daemon/judge/compare/tally.h"
#include "daemon/judge/inputs/generate.h"

typedef struct kv_screen_table kv_screen_table;

typedef struct {
    kv_operands operands;
    kv_view output;
    const void *golden; /* an uploaded storage that replaces the reference, or NULL */
    kv_limits limits;

    /* What the output held before the call, if that is known. */
    const void *poison;

    /* For a slab of a sweep: where it starts, and the size of the whole. Else 0. */
    int64_t base, whole;

    const kv_screen_table *table; /* kv_compare's own, or NULL */
} kv_comparison;

/* Adds every element to the tally. A `rider` follows each of its chunks. False if cancelled. */
bool kv_compare(const kv_comparison *comparison, kv_executor *executor, const kv_rider *rider,
                kv_tally *tally);

/* Only whether the output meets the limits, stopping early where it can. */
bool kv_compare_passes(const kv_comparison *comparison, kv_executor *executor);

/* Replaces the screen's figures for the worst elements with MPFR's. */
void kv_compare_confirm(const kv_comparison *comparison, kv_tally *tally);

/* Writes the expected value of each element to the output. False if cancelled. */
bool kv_compare_write_expected(const kv_comparison *comparison, kv_executor *executor);
