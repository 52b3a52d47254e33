#include "daemon/jobs/run.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/judge/judge.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void kv_run_count(kv_run *run, const char *name) {
    for (int which = 0; which < KV_COUNT_END; which++)
        run->counts[which] += strcmp(kv_count_names[which], name) == 0;
    run->has_news = true;
    run->last_activity_ms = kv_now_ms();
}

void kv_run_set_unexpanded(kv_run *run, int64_t unexpanded) {
    run->ticket.jobs->queued += unexpanded - run->unexpanded;
    run->unexpanded = unexpanded;
}

void kv_run_advance(kv_run *run) {
    kv_ticket *ticket = &run->ticket;
    if (ticket->jobs->stopping || !ticket->started || ticket->finished_ms)
        return;
    kv_run_expand(run);
    if (run->open || run->unexpanded || run->expansion.run || run->roster.members) {
        kv_ticket_announce(ticket, (kv_ticket_news){0});
        return;
    }
    ticket->finished_ms = kv_now_ms();
    kv_ticket_save(ticket);
}

void kv_run_enrol(kv_run *run, int64_t unexpanded) {
    run->admitted = true;
    run->ticket.jobs->live_runs++;
    run->last_activity_ms = kv_now_ms();
    kv_run_set_unexpanded(run, unexpanded);
}

static bool admit(kv_ticket *ticket, kv_error *error) {
    kv_run *run = (kv_run *)ticket;
    kv_jobs *jobs = ticket->jobs;
    if (jobs->live_runs >= KV_MAX_LIVE_RUNS)
        return kv_fail(error, KV_BUSY, "%d runs are unfinished already", KV_MAX_LIVE_RUNS);
    if (jobs->queued + run->suite.job_count > KV_MAX_QUEUED || jobs->awaiting >= KV_MAX_AWAITING)
        return kv_fail(error, KV_BUSY,
                       "the queue has no room for %" PRId64 " jobs: %" PRId64
                       " are queued and %" PRId64 " await uploads, of at most %d each",
                       run->suite.job_count, jobs->queued, jobs->awaiting, KV_MAX_QUEUED);
    kv_run_enrol(run, run->suite.job_count);
    return true;
}

static bool may_start_unstored(const kv_ticket *ticket) {
    (void)ticket;
    return false;
}

static void start(kv_ticket *ticket) {
    kv_run_advance((kv_run *)ticket);
}

static kv_state snapshot(kv_ticket *ticket) {
    kv_run *run = (kv_run *)ticket;
    kv_state state = run->open && !ticket->saving_wish ? KV_OPEN : KV_RUNNING;
    if (ticket->finished_ms)
        state = run->cancelled ? KV_CANCELLED : KV_DONE;
    char **document = kv_state_is_final(state) ? &ticket->document : &run->saving_document;
    free(*document);
    *document = kv_run_document(run, state, ticket->saving_wish);
    run->saving_verdict = kv_state_is_final(state) ? kv_run_verdict(run) : KV_NO_VERDICT;
    run->has_news = false;
    return state;
}

static void cancel(kv_ticket *ticket) {
    kv_run *run = (kv_run *)ticket;
    if (ticket->finished_ms)
        return;
    run->cancelled = true;
    run->open = false;
    run->counts[KV_COUNT_CANCELLED] += run->unexpanded;
    kv_run_set_unexpanded(run, 0);
    kv_ticket_save(ticket);
    for (kv_ticket *each = TAILQ_FIRST(&ticket->jobs->tickets); each; each = TAILQ_NEXT(each, link))
        if (each->kind->noun == KV_JOB && ((kv_job *)each)->run == &run->roster)
            each->kind->cancel(each);
    if (run->expansion.run)
        kv_scheduler_cancel(ticket->jobs->scheduler, &run->expansion.task);
    kv_run_advance(run);
}

static void saved(kv_ticket *ticket) {
    kv_run *run = (kv_run *)ticket;
    free(run->suite_text);
    run->suite_text = NULL;
    if (kv_state_is_final(ticket->saved_state))
        kv_log("run %s \"%s\" is %s: %s", ticket->id, run->suite.name,
               kv_state_names[ticket->saved_state], kv_verdict_names[run->saving_verdict]);
    if (ticket->saving_wish == KV_WISH_TO_CANCEL) {
        cancel(ticket);
    } else if (ticket->saving_wish == KV_WISH_TO_CLOSE) {
        run->open = false;
        kv_run_advance(run);
    }
}

static char *describe(kv_ticket *ticket) {
    const kv_run *run = (const kv_run *)ticket;
    return kv_run_document(run, run->open ? KV_OPEN : KV_RUNNING, KV_NO_WISH);
}

static bool needs_client(const kv_ticket *ticket) {
    const kv_run *run = (const kv_run *)ticket;
    return !run->unexpanded && !run->roster.busy_members && (run->open || run->roster.members);
}

/* An open run whose client has gone is cancelled, so that it never reads as a pass. */
static void tend(kv_ticket *ticket, int64_t now_ms) {
    kv_run *run = (kv_run *)ticket;
    if (run->open && !run->roster.members &&
        now_ms - run->last_activity_ms > ticket->jobs->settings.upload_expiry_ms)
        cancel(ticket);
    else if (run->has_news)
        kv_ticket_save(ticket);
}

static void release(kv_ticket *ticket) {
    kv_run *run = (kv_run *)ticket;
    if (run->admitted) {
        ticket->jobs->live_runs--;
        kv_run_set_unexpanded(run, 0);
    }
    kv_suite_free(&run->suite);
    free(run->suite_text);
    free(run->saving_document);
    free(run->already_stored);
    kv_ticket_free(ticket);
}

static const kv_ticket_kind run_kind = {
    KV_RUN, admit,    may_start_unstored, start,  snapshot, kv_run_put,
    saved,  describe, needs_client,       cancel, tend,     release};

static kv_run *run_of(kv_roster *roster) {
    return (kv_run *)((char *)roster - offsetof(kv_run, roster));
}

static void count_ending(kv_roster *roster, const char *counts_as) {
    kv_run_count(run_of(roster), counts_as);
}

static void note_change(kv_roster *roster) {
    kv_run_advance(run_of(roster));
}

kv_run *kv_run_new(kv_jobs *jobs, const kv_suite *taken) {
    kv_run *run = kv_allocate(1, sizeof *run);
    kv_ticket_init(&run->ticket, jobs, &run_kind);
    run->ticket.request_bytes = taken->bytes;
    run->roster =
        (kv_roster){run->ticket.id, .count_ending = count_ending, .note_change = note_change};
    run->suite = *taken;
    run->open = taken->open;
    return run;
}

kv_ticket *kv_run_read(kv_jobs *jobs, json_t *json, kv_error *error) {
    kv_suite suite;
    if (!kv_suite_read(json, kv_fresh_seed(), kv_spec_validate, &suite, error))
        return NULL;
    kv_run *run = kv_run_new(jobs, &suite);
    if (!kv_suite_check(&run->suite, kv_job_is_feasible, jobs, error)) {
        release(&run->ticket);
        return NULL;
    }
    run->suite_text = json_dumps(json, JSON_COMPACT);
    return &run->ticket;
}
