/* Causes found by judging the same output as the answer to another question. */
#pragma once

#include "daemon/judge/compare/compare.h"

/* The named rules that the output meets, as a set. */
unsigned kv_rules_met(const kv_comparison *comparison, kv_executor *executor);

/* The first kind of arithmetic beyond the job's under which the output passes, else
 * KV_COMPUTE_END. */
kv_compute kv_compute_needed(const kv_comparison *comparison, kv_executor *executor);

/* Each says whether it added a diagnosis. */
bool kv_diagnose_strides(const kv_comparison *comparison, kv_executor *executor, kv_result *result);
bool kv_diagnose_other_meaning(const kv_comparison *comparison, const kv_tally *tally,
                               kv_executor *executor, kv_result *result);
