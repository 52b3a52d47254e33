/* Work that falls due with time: failed writes, expiry, and --retain. */
#pragma once

#include "daemon/jobs/settings.h"

typedef struct kv_upkeep kv_upkeep;

kv_upkeep *kv_upkeep_start(kv_jobs *jobs);
bool kv_upkeep_is_busy(const kv_upkeep *upkeep);

/* Once the daemon is stopping and this isn't busy. Run the loop afterwards to release it. */
void kv_upkeep_close(kv_upkeep *upkeep);
