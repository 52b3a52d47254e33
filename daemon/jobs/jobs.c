#include "daemon/jobs/jobs.h"

#include "daemon/base/memory.h"
#include "daemon/jobs/backup.h"
#include "daemon/jobs/job.h"
#include "daemon/jobs/recovery.h"
#include "daemon/jobs/stored.h"
#include "daemon/jobs/upkeep.h"
#include "daemon/jobs/waiter.h"

#include <math.h>
#include <stdlib.h>

const double kv_latency_edges[KV_LATENCY_BUCKETS] = {0.001, 0.005, 0.025, 0.1,     0.5,
                                                     2.5,   15,    120,   INFINITY};

int kv_jobs_pool_size(const kv_registry *registry, int threads) {
    int plugins = 0;
    const kv_backend *backend;
    for (size_t i = 0; (backend = kv_registry_at(registry, i)); i++)
        plugins += kv_backend_kind_of(backend) == KV_BACKEND_PLUGIN;
    return kv_scheduler_pool_size(threads, plugins) + 1; /* and one for upkeep */
}

static bool open_files(kv_jobs *jobs, kv_error *error) {
    jobs->spool = kv_spool_open(jobs->settings.folder, jobs->settings.upload_quota, error);
    if (!jobs->spool || !kv_backup_restore(jobs->settings.store, jobs->spool, error))
        return false;
    kv_spool_allow_eviction(jobs->spool, kv_stored_job_can_spare_files, jobs);
    char *path = kv_format("%s/running", jobs->settings.folder);
    jobs->crash_notes = kv_crash_notes_open(path, error);
    free(path);
    return jobs->crash_notes;
}

kv_jobs *kv_jobs_open(uv_loop_t *loop, const kv_jobs_settings *settings, kv_error *error) {
    kv_jobs *jobs = kv_allocate(1, sizeof *jobs);
    jobs->settings = *settings;
    jobs->loop = loop;
    TAILQ_INIT(&jobs->tickets);
    uv_timer_init(loop, &jobs->deadlines);
    jobs->deadlines.data = jobs;
    jobs->scheduler = kv_scheduler_new(loop, settings->threads, settings->memory_limit);
    jobs->upkeep = kv_upkeep_start(jobs);
    if (open_files(jobs, error) && kv_recover(jobs, error))
        return jobs;
    kv_jobs_stop(jobs);
    kv_jobs_close(jobs);
    return NULL;
}

const kv_jobs_settings *kv_jobs_settings_of(const kv_jobs *jobs) {
    return &jobs->settings;
}

kv_spool *kv_jobs_spool(const kv_jobs *jobs) {
    return jobs->spool;
}

kv_load kv_jobs_load(kv_jobs *jobs) {
    kv_load load = jobs->latencies;
    for (kv_ticket *each = TAILQ_FIRST(&jobs->tickets); each; each = TAILQ_NEXT(each, link))
        load.running += each->kind->noun == KV_JOB && kv_job_state((kv_job *)each) == KV_RUNNING;
    load.queued = jobs->queued - load.running;
    load.awaiting_upload = jobs->awaiting;
    load.memory_reserved = kv_scheduler_reserved(jobs->scheduler);
    load.memory_limit = jobs->settings.memory_limit;
    return load;
}

void kv_jobs_stop(kv_jobs *jobs) {
    jobs->stopping = true;
    kv_scheduler_stop(jobs->scheduler);
    kv_waiters_review(jobs);
}

bool kv_jobs_is_busy(const kv_jobs *jobs) {
    return jobs->waiter_count || kv_scheduler_is_running(jobs->scheduler) ||
           kv_upkeep_is_busy(jobs->upkeep);
}

/* Jobs go first, as they point to their runs. */
static void release_tickets(kv_jobs *jobs) {
    for (kv_noun noun = KV_JOB; noun <= KV_RUN; noun++)
        for (kv_ticket *each = TAILQ_FIRST(&jobs->tickets), *next; each; each = next) {
            next = TAILQ_NEXT(each, link);
            if (each->kind->noun == noun)
                kv_ticket_retire(each);
        }
}

static void release(uv_handle_t *timer) {
    free(timer->data);
}

void kv_jobs_close(kv_jobs *jobs) {
    release_tickets(jobs);
    kv_upkeep_close(jobs->upkeep);
    kv_scheduler_close(jobs->scheduler);
    if (jobs->crash_notes)
        kv_crash_notes_close(jobs->crash_notes);
    if (jobs->spool)
        kv_spool_close(jobs->spool);
    uv_close((uv_handle_t *)&jobs->deadlines, release);
}
