/* Names the cause of a failure where the evidence supports one, and stays silent where it doesn't.
 * docs/reference/plans.md lists the kinds. */
#pragma once

#include "daemon/judge/compare/compare.h"

/* From an output that missed its limits and is still in memory. Also sets passes_under. */
void kv_diagnose_output(const kv_comparison *comparison, const kv_tally *tally,
                        kv_executor *executor, kv_result *result);

/* The part of that which needs only the tally. */
void kv_diagnose_tally(const kv_comparison *comparison, const kv_tally *tally, kv_result *result);

void kv_diagnose_unwritten_sample(const kv_comparison *comparison, kv_result *result);

/* Tells an output that is read before it is written from one that is never written. */
void kv_diagnose_second_call(const kv_tally *first, const kv_tally *second, kv_result *result);

void kv_diagnose_classes(const kv_value_stats *stats, kv_result *result);
