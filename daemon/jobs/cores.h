/* Shares a fixed number of cores among the jobs that are running. A job has a pool thread of its
 * own, but computes only while it holds a core; helpers lend it the cores that are spare. */
#pragma once

#include "daemon/base/executor.h"

#include <stdatomic.h>
#include <uv.h>

typedef struct kv_cores kv_cores;

/* Parks `count - 1` helpers on the loop's pool. */
kv_cores *kv_cores_new(uv_loop_t *loop, int count);

/* No core may be held. Run the loop afterwards, for the helpers to leave. */
void kv_cores_close(kv_cores *cores);

/* One job's executor. */
typedef struct {
    kv_executor executor;
    kv_cores *cores;
    bool urgent; /* so brief that it borrows a core, which a longer job then gives up */
    atomic_bool cancelled;
    _Atomic double progress;
    uint64_t turn_ends_ns;
} kv_share;

void kv_share_init(kv_share *share, kv_cores *cores, bool urgent);

/* Around the job, on its thread. */
void kv_share_take_core(kv_share *share);
void kv_share_give_core(kv_share *share);
