/* Jobs and runs from acceptance to their end. Unless it says otherwise, a function is for the loop
 * thread. Nothing is told to a caller before it is on disk. */
#pragma once

#include "daemon/jobs/caller.h"
#include "daemon/jobs/settings.h"
#include "daemon/jobs/spool.h"

/* The pool threads that jobs can occupy at once. */
int kv_jobs_pool_size(const kv_registry *registry, int threads);

/* Resumes what the store has left unfinished. */
kv_jobs *kv_jobs_open(uv_loop_t *loop, const kv_jobs_settings *settings, kv_error *error);

/* From any thread. */
const kv_jobs_settings *kv_jobs_settings_of(const kv_jobs *jobs);
kv_spool *kv_jobs_spool(const kv_jobs *jobs);

/* Refuses new work, interrupts what runs (it reruns at the next start), and answers all callers.
 * Run the loop while it is busy, close the store, close this, and run the loop again. */
void kv_jobs_stop(kv_jobs *jobs);
bool kv_jobs_is_busy(const kv_jobs *jobs);
void kv_jobs_close(kv_jobs *jobs);

/* A job or a run that hasn't ended. */
typedef struct kv_ticket kv_ticket;

/* From any thread: reads a posted body, in time that grows with it and, for a suite,
 * with its jobs. `key` is an Idempotency-Key, or NULL. */
kv_ticket *kv_jobs_read(kv_jobs *jobs, kv_noun noun, const char *body, size_t size, const char *key,
                        kv_error *error);

/* From any thread, next: validates a lone job, and frees it if it is refused. However short its
 * body, one whose op has steps may take too long for the loop. */
bool kv_jobs_may_have_steps(const kv_ticket *ticket);
bool kv_jobs_check(kv_ticket *ticket, kv_error *error);

/* A job that joins an open run takes that run's defaults before it is submitted. The first of these
 * gives the bytes that this will read; unless that is 0, call the second, from any thread. */
int64_t kv_jobs_borrow_defaults(kv_ticket *ticket);
void kv_jobs_apply_defaults(kv_ticket *ticket);

/* Takes the ticket. Answers when it ends, when it can't go on without the client, or in time. */
void kv_jobs_submit(kv_ticket *ticket, const kv_caller *caller);

/* Answers when it ends, or in time. */
void kv_jobs_watch(kv_jobs *jobs, kv_noun noun, const char *id, const kv_caller *caller);

/* One that has ended stays as it is. */
void kv_jobs_cancel(kv_jobs *jobs, kv_noun noun, const char *id, const kv_caller *caller);

void kv_jobs_close_run(kv_jobs *jobs, const char *id, const kv_caller *caller);

/* Queues a job whose uploads are all there, and watches it. */
void kv_jobs_proceed(kv_jobs *jobs, const char *id, const kv_caller *caller);
