/* Holds an output to its reference. */
#pragma once

#include "daemon/judge/compare/comparison.h"
#include "daemon/judge/compare/tally.h"
#include "daemon/judge/inputs/generate.h"

/* Adds every element to the tally. A `hook` follows each of its chunks. False if cancelled. */
bool kv_compare(const kv_comparison *comparison, kv_executor *executor, const kv_chunk_hook *hook,
                kv_tally *tally);

/* Only whether the output meets the limits, stopping early where it can. */
bool kv_compare_passes(const kv_comparison *comparison, kv_executor *executor);

/* The same, with the tally, which is whole if it does. */
bool kv_compare_variant(const kv_comparison *comparison, kv_executor *executor, kv_tally *tally);

/* Replaces the screen's figures for the worst elements with MPFR's. */
void kv_compare_confirm(const kv_comparison *comparison, kv_tally *tally);

/* Writes the expected value of each element to the output. False if cancelled. */
bool kv_compare_write_expected(const kv_comparison *comparison, kv_executor *executor);
