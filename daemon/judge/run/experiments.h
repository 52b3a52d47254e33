/* What calling a failed kernel again can show. None of these does anything for an upload. */
#pragma once

#include "daemon/judge/run/trial.h"

/* Calls the kernel on a failed trial's worst inputs, alone and as a long vector. */
void kv_diagnose_by_experiment(const kv_trial *trial);

/* Looks for a simpler case that fails as this one did, and gives it with its result. Where the
 * trial is a plan's, that case must fail in a fresh runner too: if not even the original does, this
 * says so in `result`. */
bool kv_find_smallest(const kv_judge_context *context, kv_session *session, const kv_spec *spec,
                      kv_result *result, bool is_probe, kv_failure *smallest);
