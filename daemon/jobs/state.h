/* What the files of daemon/jobs share. Apart from `settings` and `spool`, it is the loop thread's.
 */
#pragma once

#include "daemon/jobs/caller.h"
#include "daemon/jobs/crash_notes.h"
#include "daemon/jobs/load.h"
#include "daemon/jobs/scheduler.h"
#include "daemon/jobs/settings.h"
#include "daemon/jobs/spool.h"

struct kv_jobs {
    kv_jobs_settings settings;
    uv_loop_t *loop;
    kv_scheduler *scheduler;
    kv_crash_notes *crash_notes;
    kv_spool *spool;
    struct kv_upkeep *upkeep;

    void *tickets_by_id; /* a tsearch tree */
    TAILQ_HEAD(, kv_ticket) tickets;
    int64_t queued; /* with the jobs that runs have yet to expand */
    int64_t awaiting, live_runs;
    int64_t queued_bytes[KV_RUN + 1]; /* by noun */
    kv_load latencies;

    LIST_HEAD(, kv_waiter) waiters;
    int waiter_count;
    uv_timer_t deadlines;
    bool stopping;
};
