/* Shrinking for a kernel that only its client can call. The daemon keeps no state for it: the
 * answers so far lead its search back to the same place. */
#pragma once

#include "daemon/jobs/stored.h"

/* The reply that gives the next case to try. `answers` has a 1 for each earlier one that failed the
 * same check, and a 0 for each that didn't. */
char *kv_shrink_step(const kv_stored_job *job, const char *answers, kv_error *error);
