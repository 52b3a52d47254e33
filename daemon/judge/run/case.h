/* Judges one single case, from a kernel's calls or from uploads. */
#pragma once

#include "daemon/judge/run/trial.h"

/* Judges a validated single case into trial->result, all but the summary. */
void kv_case_run(kv_trial *trial, const kv_spec *spec);

/* Its first and last steps, around calls of another kind. */
void kv_case_begin(kv_trial *trial, const kv_spec *spec);
void kv_case_end(kv_trial *trial, const kv_spec *spec);

uint64_t kv_case_footprint(const kv_spec *spec);
