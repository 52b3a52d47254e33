#include "daemon/jobs/cores.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { CORES = 3, CHUNKS = 200, JOBS = 5 };

static kv_cores *cores;
static atomic_int computing, most_computing;

static void open_cores(void) {
    setenv("UV_THREADPOOL_SIZE", "4", true);
    cores = kv_cores_new(uv_default_loop(), CORES);
}

static void close_cores(void) {
    kv_cores_close(cores);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

TestSuite(cores, .init = open_cores, .fini = close_cores, .timeout = 60);

typedef struct {
    kv_share share;
    int visits[CHUNKS];
    int64_t cancel_at;
    bool completed;
} job;

static void visit(void *context, int64_t chunk) {
    job *self = context;
    int now = ++computing, most = most_computing;
    while (now > most && !atomic_compare_exchange_weak(&most_computing, &most, now))
        continue;
    self->visits[chunk]++;
    if (chunk == self->cancel_at)
        self->share.cancelled = true;
    usleep(200);
    computing--;
}

static void *run_job(void *context) {
    job *self = context;
    kv_share_init(&self->share, cores, false);
    kv_share_take_core(&self->share);
    self->completed = self->share.executor.run(&self->share.executor, CHUNKS, visit, self);
    kv_share_give_core(&self->share);
    return NULL;
}

Test(cores, helpers_join_a_lone_job) {
    job lone = {.cancel_at = -1};
    run_job(&lone);
    cr_assert(lone.completed);
    cr_assert_gt(most_computing, 1);
}

Test(cores, each_chunk_runs_once_on_no_more_than_the_cores) {
    job jobs[JOBS] = {0};
    pthread_t threads[JOBS];
    for (int i = 0; i < JOBS; i++) {
        jobs[i].cancel_at = -1;
        pthread_create(&threads[i], NULL, run_job, &jobs[i]);
    }
    for (int i = 0; i < JOBS; i++) {
        pthread_join(threads[i], NULL);
        for (int chunk = 0; chunk < CHUNKS; chunk++)
            cr_assert_eq(jobs[i].visits[chunk], 1);
    }
    cr_assert_leq(most_computing, CORES);
}

Test(cores, a_cancelled_job_leaves_its_later_chunks) {
    job cancelled = {.cancel_at = 0};
    run_job(&cancelled);
    cr_assert_not(cancelled.completed);
    cr_assert_eq(cancelled.visits[CHUNKS - 1], 0);
}
