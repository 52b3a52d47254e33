/* The plans that clients are working through. Each request for a probe's tensor needs its job's
 * whole plan, so the last few are kept. For any thread. */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/judge/plan/plan.h"
#include "daemon/store/records.h"

typedef struct {
    kv_counted counted;
    char job[KV_UUID_SIZE];
    kv_plan plan;
} kv_shared_plan;

/* Release it with kv_release. */
kv_shared_plan *kv_shared_plan_of(const char *job, const kv_spec *spec);
