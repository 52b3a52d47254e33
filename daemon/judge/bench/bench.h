/* A bench job's timed calls, whether the daemon makes them or a client has. */
#pragma once

#include "daemon/judge/bench/rounds.h"

/* After the job's untimed trial. A pass gains its timing, or gives way to what went wrong in a
 * timed call. Anything but a pass has no time. */
void kv_bench_run(const kv_spec *job, const kv_trial *untimed);
