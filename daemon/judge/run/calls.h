/* The calls that one case makes, and what is checked between them. */
#pragma once

#include "daemon/judge/run/trial.h"

/* Calls the kernel as the job asks, and judges its outputs. */
void kv_trial_call_kernel(kv_trial *trial);

/* What one call reads and writes. */
uint64_t kv_call_bytes(const kv_spec *spec);
