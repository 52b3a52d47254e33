#include "daemon/jobs/waiter.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    REVIEW_MS = 25,
    UNSTORED_MS = 50, /* how long a job may run before its first row is written */
    RECHECK_MS = 500
};

/* It waits on a live ticket, or reads the store, or waits to read it again. */
typedef struct kv_waiter {
    kv_observer observer;
    kv_jobs *jobs;
    kv_caller caller;
    kv_wait_terms terms;
    kv_noun noun;
    char id[2 * KV_UUID_SIZE]; /* so that no longer text is cut down to an id */
    kv_ticket *ticket;
    int changes_needed;
    uint64_t since_ms, deadline_ms, recheck_ms;
    bool reading, ended;
    char *document;
    LIST_ENTRY(kv_waiter) link;
} kv_waiter;

static bool is_due(const kv_waiter *waiter) {
    return waiter->jobs->stopping || uv_now(waiter->jobs->loop) >= waiter->deadline_ms;
}

static void detach(kv_waiter *waiter) {
    if (waiter->ticket)
        LIST_REMOVE(&waiter->observer, link);
    waiter->ticket = NULL;
}

static void conclude(kv_waiter *waiter, const char *document, const kv_error *error) {
    kv_answer answer = {waiter->noun, waiter->id, document, waiter->ended};
    waiter->caller.answer(waiter->caller.client, error ? NULL : &answer, error);
    detach(waiter);
    LIST_REMOVE(waiter, link);
    if (--waiter->jobs->waiter_count == 0)
        uv_timer_stop(&waiter->jobs->deadlines);
    free(waiter->document);
    free(waiter);
}

/* A run that merges shards is the store's alone, and may be incomplete. */
static bool lacks_shards(const char *document) {
    json_t *run = kv_document_parse(document, &(kv_error){0});
    const char *state = json_string_value(json_object_get(run, "state"));
    bool lacks = state && strcmp(state, kv_state_names[KV_INCOMPLETE]) == 0;
    json_decref(run);
    return lacks;
}

static bool read_document(kv_db *db, void *context, kv_error *error) {
    kv_waiter *waiter = context;
    free(waiter->document);
    waiter->document =
        (waiter->noun == KV_JOB ? kv_db_job_document : kv_db_run_document)(db, waiter->id, error);
    if (waiter->document && waiter->noun == KV_RUN)
        waiter->ended = !lacks_shards(waiter->document);
    return waiter->document;
}

static void document_read(void *context, const kv_error *error) {
    kv_waiter *waiter = context;
    waiter->reading = false;
    if (error || waiter->ended || is_due(waiter))
        conclude(waiter, waiter->document, error);
}

static void read_stored(kv_waiter *waiter) {
    waiter->reading = true;
    kv_store_read(waiter->jobs->settings.store, read_document, document_read, waiter);
}

static void answer_if_over(kv_waiter *waiter) {
    kv_ticket *ticket = waiter->ticket;
    if (kv_state_is_final(ticket->saved_state)) {
        waiter->ended = true;
        conclude(waiter, ticket->document, NULL);
        return;
    }
    bool needed = waiter->terms.until_client_needed && ticket->kind->needs_client(ticket);
    if (ticket->changes_saved < waiter->changes_needed || !(needed || is_due(waiter)))
        return;
    waiter->document = ticket->kind->describe(ticket);
    conclude(waiter, waiter->document, NULL);
}

static void review(kv_waiter *waiter) {
    uint64_t now_ms = uv_now(waiter->jobs->loop);
    bool recheck = now_ms >= waiter->recheck_ms;
    if (recheck) {
        waiter->recheck_ms = now_ms + RECHECK_MS;
        if (waiter->caller.has_left(waiter->caller.client))
            waiter->deadline_ms = 0;
    }
    kv_ticket *ticket = waiter->ticket;
    if (!ticket) {
        if (!waiter->reading && (recheck || is_due(waiter)))
            read_stored(waiter);
        return;
    }
    if (!ticket->stored && !ticket->changes &&
        (is_due(waiter) || now_ms >= waiter->since_ms + UNSTORED_MS))
        kv_ticket_save(ticket);
    if (waiter->jobs->stopping)
        kv_ticket_retry(ticket);
    answer_if_over(waiter);
}

void kv_waiters_review(kv_jobs *jobs) {
    for (kv_waiter *waiter = LIST_FIRST(&jobs->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        review(waiter);
    }
}

static void review_on_timer(uv_timer_t *timer) {
    kv_waiters_review(timer->data);
}

static void attach(kv_waiter *waiter, kv_noun noun, const char *id, kv_ticket *ticket) {
    waiter->noun = noun;
    strncpy(waiter->id, id, sizeof waiter->id - 1);
    waiter->ticket = ticket;
    if (!ticket) {
        waiter->ended = true;
        read_stored(waiter);
        return;
    }
    waiter->changes_needed = MAX(waiter->terms.needs_write ? ticket->changes : 0, !ticket->stored);
    LIST_INSERT_HEAD(&ticket->observers, &waiter->observer, link);
    answer_if_over(waiter);
}

static void hear(kv_observer *observer, kv_ticket_news news) {
    kv_waiter *waiter = (kv_waiter *)observer;
    if (news.original) {
        detach(waiter);
        waiter->terms.needs_write = false;
        attach(waiter, waiter->noun, news.original,
               kv_ticket_find(waiter->jobs, waiter->noun, news.original));
    } else if (!news.error) {
        answer_if_over(waiter);
    } else if (waiter->changes_needed > waiter->ticket->changes_saved) {
        conclude(waiter, NULL, news.error);
    }
}

static kv_waiter *new_waiter(kv_jobs *jobs, const kv_caller *caller, kv_wait_terms terms) {
    kv_waiter *waiter = kv_allocate(1, sizeof *waiter);
    uint64_t now_ms = uv_now(jobs->loop);
    *waiter = (kv_waiter){.observer.hear = hear,
                          .jobs = jobs,
                          .caller = *caller,
                          .terms = terms,
                          .since_ms = now_ms,
                          .deadline_ms = now_ms + (uint64_t)(caller->wait_s * 1000),
                          .recheck_ms = now_ms + RECHECK_MS};
    LIST_INSERT_HEAD(&jobs->waiters, waiter, link);
    if (jobs->waiter_count++ == 0)
        uv_timer_start(&jobs->deadlines, review_on_timer, REVIEW_MS, REVIEW_MS);
    return waiter;
}

void kv_waiter_add(kv_ticket *ticket, const kv_caller *caller, kv_wait_terms terms) {
    attach(new_waiter(ticket->jobs, caller, terms), ticket->kind->noun, ticket->id, ticket);
}

void kv_waiter_add_by_id(kv_jobs *jobs, kv_noun noun, const char *id, const kv_caller *caller,
                         kv_wait_terms terms) {
    attach(new_waiter(jobs, caller, terms), noun, id, kv_ticket_find(jobs, noun, id));
}
