/* One guarded kernel call. */
#pragma once

#include "daemon/judge/run/trial.h"

/* Moves the tensors within their regions. */
void kv_call_place(kv_trial *trial, kv_placement placement);

/* Gives the tensors of a timed trial the addresses of that call, and loses their contents. */
void kv_call_advance(kv_trial *trial, int number);

/* Poisons the output, sets the canaries and calls. `number` counts the case's calls from 0. */
kv_call_outcome kv_call_make(kv_trial *trial, int number, uint64_t seed);

/* Records an outcome other than KV_CALL_OK, which ends the trial. */
void kv_call_report_trouble(kv_trial *trial, const kv_call_outcome *outcome);

/* Checks the canaries and the output's padding after call `number`. False if they were written. */
bool kv_call_check_bounds(kv_trial *trial, int number);

/* An uploaded output's padding must be all zeros, or the same as the golden file's. */
bool kv_check_uploaded_padding(kv_trial *trial);
