#include "daemon/jobs/upkeep.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/jobs/stored.h"
#include "daemon/jobs/ticket.h"

#include <stdlib.h>
#include <sys/param.h>

enum { TEND_MS = 1000, PRUNE_MS = 3600 * 1000 };

struct kv_upkeep {
    uv_timer_t timer;
    kv_jobs *jobs;
    uint64_t prune_due_ms;
    bool pruning, trying_disk;
    kv_expiry expiry;
    uv_work_t sweep;
};

static void sweep_files(uv_work_t *work) {
    kv_jobs *jobs = ((kv_upkeep *)work->data)->jobs;
    kv_spool_sweep(jobs->spool, kv_stored_job_is_gone, jobs);
}

static void files_swept(uv_work_t *work, int status) {
    (void)status;
    ((kv_upkeep *)work->data)->pruning = false;
}

static bool prune_slice(kv_db *db, void *context, kv_error *error) {
    return kv_db_expire(db, &((kv_upkeep *)context)->expiry, error);
}

static void slice_pruned(void *context, const kv_error *error) {
    kv_upkeep *self = context;
    if (error)
        kv_log("can't delete old jobs: %s", error->detail);
    if (error || self->jobs->stopping)
        self->pruning = false;
    else if (self->expiry.more)
        kv_store_write(self->jobs->settings.store, prune_slice, slice_pruned, self);
    else
        uv_queue_work(self->jobs->loop, &self->sweep, sweep_files, files_swept);
}

static void prune_if_due(kv_upkeep *self) {
    kv_jobs *jobs = self->jobs;
    int64_t retain_ms = jobs->settings.retain_ms;
    if (!retain_ms || self->pruning || uv_now(jobs->loop) < self->prune_due_ms)
        return;
    self->pruning = true;
    self->prune_due_ms = uv_now(jobs->loop) + MIN(retain_ms, PRUNE_MS);
    self->expiry = (kv_expiry){.before_ms = kv_now_ms() - retain_ms};
    kv_store_write(jobs->settings.store, prune_slice, slice_pruned, self);
}

static void disk_tried(void *context, const kv_error *error) {
    (void)error;
    ((kv_upkeep *)context)->trying_disk = false;
}

/* A daemon that reports a failing disk may get no work that would show the recovery. */
static void try_disk_if_failing(kv_upkeep *self) {
    kv_store *store = self->jobs->settings.store;
    if (self->trying_disk || kv_store_is_writable(store, &(kv_error){0}))
        return;
    self->trying_disk = true;
    kv_store_write(store, kv_db_try_writing, disk_tried, self);
}

static void tend(uv_timer_t *timer) {
    kv_upkeep *self = timer->data;
    if (self->jobs->stopping)
        return;
    int64_t now_ms = kv_now_ms();
    for (kv_ticket *each = TAILQ_FIRST(&self->jobs->tickets); each; each = TAILQ_NEXT(each, link)) {
        each->kind->tend(each, now_ms);
        kv_ticket_retry(each);
    }
    prune_if_due(self);
    try_disk_if_failing(self);
}

kv_upkeep *kv_upkeep_start(kv_jobs *jobs) {
    kv_upkeep *self = kv_allocate(1, sizeof *self);
    self->jobs = jobs;
    self->timer.data = self->sweep.data = self;
    uv_timer_init(jobs->loop, &self->timer);
    uv_timer_start(&self->timer, tend, 0, TEND_MS);
    return self;
}

bool kv_upkeep_is_busy(const kv_upkeep *upkeep) {
    return upkeep->pruning;
}

static void release(uv_handle_t *timer) {
    free(timer->data);
}

void kv_upkeep_close(kv_upkeep *upkeep) {
    uv_close((uv_handle_t *)&upkeep->timer, release);
}
