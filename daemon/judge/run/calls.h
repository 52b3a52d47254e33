/* The calls that one case makes, and what is checked between them. */
#pragma once

#include "daemon/judge/run/trial.h"

/* Calls the kernel as the job asks, and judges its outputs. */
void kv_trial_call_kernel(kv_trial *trial);

/* For a timed trial: one call on newly drawn inputs, at the addresses of that number; and then, if
 * its output is to be judged, the rest of its checks. Each gives whether all went well. */
bool kv_trial_call_afresh(kv_trial *trial, int number, kv_call_outcome *outcome);
bool kv_trial_judge_last_call(kv_trial *trial);

/* What one call reads and writes. */
uint64_t kv_call_bytes(const kv_spec *spec);
