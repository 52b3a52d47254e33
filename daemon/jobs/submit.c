/* What callers ask of jobs and runs alike. */
#include "daemon/base/memory.h"
#include "daemon/jobs/jobs.h"
#include "daemon/jobs/joining.h"
#include "daemon/jobs/run.h"
#include "daemon/jobs/waiter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static const kv_wait_terms SUBMITTER = {.until_client_needed = true, .needs_write = true};

kv_ticket *kv_jobs_read(kv_jobs *jobs, kv_noun noun, const char *body, size_t size, const char *key,
                        kv_error *error) {
    if (key && (!*key || strlen(key) > KV_MAX_KEY_LENGTH)) {
        kv_invalid(error, "", "an Idempotency-Key has 1 to %d characters", KV_MAX_KEY_LENGTH);
        return NULL;
    }
    json_t *json = kv_posted_json(body, size, error);
    if (!json)
        return NULL;
    kv_ticket *ticket = (noun == KV_JOB ? kv_job_read : kv_run_read)(jobs, json, error);
    json_decref(json);
    if (ticket && key) {
        ticket->key = kv_duplicate(key);
        XXH128_hash_t hash = XXH3_128bits_withSeed(body, size, noun);
        snprintf(ticket->fingerprint, sizeof ticket->fingerprint, "%016" PRIx64 "%016" PRIx64,
                 hash.high64, hash.low64);
    }
    return ticket;
}

static bool admit(kv_ticket *ticket, kv_error *error) {
    if (ticket->jobs->stopping)
        return kv_fail(error, KV_UNAVAILABLE, "the daemon is shutting down");
    const int64_t *held = ticket->jobs->queued_bytes;
    if (held[KV_JOB] + held[KV_RUN] >= KV_MAX_QUEUED_BYTES)
        return kv_fail(error, KV_BUSY, "the queue is full: its requests take %d MiB of memory",
                       KV_MAX_QUEUED_BYTES >> 20);
    return kv_ticket_is_joining(ticket) ? kv_job_join((kv_job *)ticket, error)
                                        : ticket->kind->admit(ticket, error);
}

/* A request that can't be taken now may repeat one that was, before its run closed or the queue
 * filled. Failing rolls the claim back if it doesn't. */
typedef struct {
    kv_ticket *ticket;
    kv_caller caller;
    kv_error error;
} refusal;

static bool find_original(kv_db *db, void *context, kv_error *error) {
    refusal *self = context;
    kv_ticket *ticket = self->ticket;
    if (!kv_db_claim_key(db, ticket->key, ticket->fingerprint, ticket->id, ticket->key_owner,
                         error))
        return false;
    *error = self->error;
    return strcmp(ticket->key_owner, ticket->id) != 0;
}

static void conclude_refusal(void *context, const kv_error *error) {
    refusal *self = context;
    kv_ticket *ticket = self->ticket;
    if (error)
        self->caller.answer(self->caller.client, NULL, error);
    else
        kv_waiter_add_by_id(ticket->jobs, ticket->kind->noun, ticket->key_owner, &self->caller,
                            (kv_wait_terms){.until_client_needed = true});
    ticket->kind->release(ticket);
    free(self);
}

static void refuse(kv_ticket *ticket, const kv_caller *caller, const kv_error *error) {
    refusal *self = kv_allocate(1, sizeof *self);
    *self = (refusal){ticket, *caller, *error};
    if (ticket->key)
        kv_store_write(ticket->jobs->settings.store, find_original, conclude_refusal, self);
    else
        conclude_refusal(self, error);
}

/* Past the limit, one who has just been given work to do is answered without the wait. */
static kv_caller within_limit(const kv_jobs *jobs, const kv_caller *caller) {
    kv_caller limited = *caller;
    if (jobs->waiter_count >= jobs->settings.max_long_polls)
        limited.wait_s = 0;
    return limited;
}

void kv_jobs_submit(kv_ticket *ticket, const kv_caller *caller) {
    kv_error error;
    kv_caller limited = within_limit(ticket->jobs, caller);
    if (!admit(ticket, &error)) {
        refuse(ticket, &limited, &error);
        return;
    }
    kv_ticket_enlist(ticket);
    kv_waiter_add(ticket, &limited, SUBMITTER);
    ticket->started =
        limited.wait_s > 0 && !ticket->key && ticket->kind->may_start_unstored(ticket);
    if (ticket->started)
        ticket->kind->start(ticket);
    else
        kv_ticket_save(ticket);
}

void kv_jobs_watch(kv_jobs *jobs, kv_noun noun, const char *id, const kv_caller *caller) {
    if (within_limit(jobs, caller).wait_s < caller->wait_s && kv_ticket_find(jobs, noun, id)) {
        kv_error error;
        kv_fail(&error, KV_BUSY,
                "%d requests are waiting already; ask without ?wait=", jobs->waiter_count);
        caller->answer(caller->client, NULL, &error);
        return;
    }
    kv_waiter_add_by_id(jobs, noun, id, caller, (kv_wait_terms){0});
}

void kv_jobs_cancel(kv_jobs *jobs, kv_noun noun, const char *id, const kv_caller *caller) {
    kv_ticket *ticket = kv_ticket_find(jobs, noun, id);
    kv_caller patient = *caller;
    if (ticket)
        kv_ticket_ask(ticket, KV_WISH_TO_CANCEL);
    else
        patient.wait_s = 0;
    kv_waiter_add_by_id(jobs, noun, id, &patient, (kv_wait_terms){.needs_write = true});
}

void kv_jobs_close_run(kv_jobs *jobs, const char *id, const kv_caller *caller) {
    kv_ticket *run = kv_ticket_find(jobs, KV_RUN, id);
    kv_caller limited = within_limit(jobs, caller);
    if (run && ((kv_run *)run)->open)
        kv_ticket_ask(run, KV_WISH_TO_CLOSE);
    kv_waiter_add_by_id(jobs, KV_RUN, id, &limited, SUBMITTER);
}

void kv_jobs_proceed(kv_jobs *jobs, const char *id, const kv_caller *caller) {
    kv_ticket *job = kv_ticket_find(jobs, KV_JOB, id);
    kv_caller limited = within_limit(jobs, caller);
    if (job)
        kv_job_proceed((kv_job *)job);
    kv_waiter_add_by_id(jobs, KV_JOB, id, &limited, (kv_wait_terms){0});
}
