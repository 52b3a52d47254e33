/* A case whose kernel a client called: its uploaded outputs, and what the client reported. */
#pragma once

#include "daemon/judge/run/trial.h"

void kv_trial_judge_upload(kv_trial *trial);

/* Passes those of the result's checks that the client made, unless they have failed. */
void kv_take_passed_checks(const kv_report *report, kv_result *result);
