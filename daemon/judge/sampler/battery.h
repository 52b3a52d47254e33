/* The tests of a sampler's output, under one false-alarm budget. The output's memory is reused
 * between kernel calls, so the battery keeps only a small fingerprint of a sample. */
#pragma once

#include "daemon/base/executor.h"
#include "daemon/model/result.h"
#include "daemon/ops/op.h"

typedef struct kv_battery kv_battery;

/* Memory that it needs besides the sample. */
uint64_t kv_battery_footprint(const kv_spec *spec);

/* For a validated single case. `limits` has alpha and the tests to run. */
kv_battery *kv_battery_new(const kv_spec *spec, const kv_limits *limits, kv_executor *executor);
void kv_battery_free(kv_battery *battery);

/* Judges the sample drawn with the job's seed, leaving it unchanged. Sets result->sample, the
 * checks from support to independence that ran, and for each failure a diagnosis whose detail can
 * stand in the summary; it may list offending elements in `worst`. False if cancelled or out of
 * memory. */
bool kv_battery_judge(kv_battery *battery, const kv_view *sample, kv_result *result,
                      kv_error *error);

/* After that, judges the sample drawn with the next seed, and sets the seeding check likewise.
 * The caller has checked that the same seed repeats. */
bool kv_battery_judge_next_seed(kv_battery *battery, const kv_view *sample, kv_result *result,
                                kv_error *error);
