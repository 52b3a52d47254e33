/* From a spec to a verdict. Built-in, plugin and uploaded outputs are judged alike. */
#pragma once

#include "daemon/judge/run/context.h"
#include "daemon/judge/validate/validate.h"

/* The most memory that judging a validated job takes. A plan leaves out, and counts as skipped,
 * the probes that need more than `memory_limit`. */
uint64_t kv_spec_footprint(const kv_spec *spec, uint64_t memory_limit);

/* Runs and judges a validated job, into a zeroed result. A cancelled job gets no verdict. */
void kv_judge(const kv_spec *spec, const kv_judge_context *context, kv_result *result);

/* Writes an input or an expected output of a validated single case to `storage`, which has
 * kv_tensor_bytes. Uploads take the place of what they replace. `expected` has the output's layout
 * with zero padding. */
bool kv_tensor_materialise(const kv_spec *spec, int probe, int tensor,
                           const kv_judge_context *context, void *storage, kv_error *error);

/* Whether that takes memory for the other inputs too. */
bool kv_tensor_needs_inputs(const kv_spec *spec, int tensor);

/* Writes all of a case's inputs at once. */
bool kv_inputs_materialise(const kv_spec *spec, int probe, const kv_judge_context *context,
                           void *const *storages, kv_error *error);
