/* From timed calls to figures, whoever made the calls.
 *
 * An interval lies between two of the sorted values, so it assumes no distribution. The speedup is
 * the median of each round's ratio. A coin orders the round, so if the two kernels are the same
 * each ratio is as likely to be above 1 as below, whatever else the machine is doing. */
#pragma once

#include "daemon/model/result.h"

/* There are at least KV_FEWEST_ROUNDS. `baseline` has as many, or none. Leaves `judged` at 0. */
kv_timing kv_timing_of(const kv_times *times, const kv_times *baseline);

/* Gives a passed result its timing, and says it in the summary. */
void kv_timing_report(const kv_spec *spec, const kv_times *times, const kv_times *baseline,
                      int judged, kv_result *result);
