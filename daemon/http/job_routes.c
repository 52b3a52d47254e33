/* Posting, watching, cancelling and closing jobs and runs. */
#include "daemon/base/memory.h"
#include "daemon/http/routes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_WAIT_S = 30, MOST_PARSED_ON_LOOP = 8 << 10 };

static void reply_with_document(kv_exchange *exchange, unsigned status, const kv_answer *answer) {
    kv_writer out = {0};
    kv_write_verbatim(&out, NULL, answer->document);
    kv_reply_json(exchange, status, &out);
}

static void answer_watcher(void *exchange, const kv_answer *answer, const kv_error *error) {
    if (error)
        kv_reply_error(exchange, error);
    else
        reply_with_document(exchange, 200, answer);
}

static void answer_submitter(void *exchange, const kv_answer *answer, const kv_error *error) {
    if (error || answer->ended) {
        answer_watcher(exchange, answer, error);
        return;
    }
    char *location = kv_format("/v1/%s/%s", answer->noun == KV_JOB ? "jobs" : "runs", answer->id);
    kv_reply_header(exchange, "Location", location);
    free(location);
    reply_with_document(exchange, 202, answer);
}

static bool has_left(void *exchange) {
    return kv_exchange_is_abandoned(exchange);
}

bool kv_caller_of(kv_exchange *exchange, kv_caller *caller, kv_error *error) {
    *caller = (kv_caller){answer_submitter, has_left, exchange, DEFAULT_WAIT_S};
    const char *text = kv_exchange_query(exchange, "wait", 0);
    if (!text)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0))
        return kv_invalid(error, "", "?wait= takes a number of seconds from 0, not \"%.32s\"",
                          text);
    caller->wait_s = fmin(seconds, KV_MAX_WAIT_S);
    return true;
}

static kv_jobs *jobs_of(const kv_exchange *exchange) {
    return kv_exchange_services(exchange)->jobs;
}

/* Replies with the error if there is one. */
static bool find_caller(kv_exchange *exchange, kv_caller *caller) {
    kv_error error;
    bool found = kv_caller_of(exchange, caller, &error);
    if (!found)
        kv_reply_error(exchange, &error);
    return found;
}

static void submit(kv_exchange *exchange) {
    kv_caller caller;
    if (find_caller(exchange, &caller))
        kv_jobs_submit(kv_exchange_kept(exchange), &caller);
}

static kv_pool pool_to_read(int64_t bytes) {
    return bytes > MOST_PARSED_ON_LOOP ? KV_ON_PARSER : KV_ON_LOOP_BATCHED;
}

static void apply_defaults(kv_exchange *exchange) {
    kv_jobs_apply_defaults(kv_exchange_kept(exchange));
    kv_exchange_defer(exchange, KV_ON_LOOP, submit);
}

static void complete_and_submit(kv_exchange *exchange) {
    kv_ticket *ticket = kv_exchange_kept(exchange);
    int64_t bytes = kv_jobs_borrow_defaults(ticket);
    if (bytes)
        kv_exchange_defer(exchange,
                          kv_jobs_may_have_steps(ticket) ? KV_ON_PARSER : pool_to_read(bytes),
                          apply_defaults);
    else
        submit(exchange);
}

static void check_posted(kv_exchange *exchange) {
    kv_error error;
    if (kv_jobs_check(kv_exchange_kept(exchange), &error))
        kv_exchange_defer(exchange, KV_ON_LOOP, complete_and_submit);
    else
        kv_reply_error(exchange, &error);
}

static void read_posted(kv_exchange *exchange, kv_noun noun) {
    kv_caller caller;
    if (!find_caller(exchange, &caller))
        return;
    size_t size;
    kv_error error;
    const char *body = kv_exchange_body(exchange, &size);
    const char *key = kv_exchange_header(exchange, "Idempotency-Key");
    kv_ticket *ticket = kv_jobs_read(jobs_of(exchange), noun, body, size, key, &error);
    if (!ticket) {
        kv_reply_error(exchange, &error);
        return;
    }
    kv_exchange_keep(exchange, ticket, NULL);
    if (kv_jobs_may_have_steps(ticket))
        kv_exchange_defer(exchange, KV_ON_PARSER, check_posted);
    else
        check_posted(exchange);
}

static void read_job(kv_exchange *exchange) {
    read_posted(exchange, KV_JOB);
}

static void post_job(kv_exchange *exchange) {
    size_t size;
    kv_exchange_body(exchange, &size);
    kv_exchange_defer(exchange, pool_to_read(size), read_job);
}

static void post_run(kv_exchange *exchange) {
    read_posted(exchange, KV_RUN);
}

static void watch(kv_exchange *exchange, kv_noun noun) {
    kv_caller caller;
    if (!find_caller(exchange, &caller))
        return;
    caller.answer = answer_watcher;
    if (!kv_exchange_query(exchange, "wait", 0))
        caller.wait_s = 0;
    kv_jobs_watch(jobs_of(exchange), noun, kv_exchange_capture(exchange, 0), &caller);
}

static void get_job(kv_exchange *exchange) {
    watch(exchange, KV_JOB);
}

static void get_run(kv_exchange *exchange) {
    watch(exchange, KV_RUN);
}

/* A job's cancellation is on disk only once it has stopped, which takes a moment. */
static void cancel_job(kv_exchange *exchange) {
    kv_caller caller;
    if (!find_caller(exchange, &caller))
        return;
    caller.wait_s = fmax(caller.wait_s, DEFAULT_WAIT_S);
    kv_jobs_cancel(jobs_of(exchange), KV_JOB, kv_exchange_capture(exchange, 0), &caller);
}

static void cancel_run(kv_exchange *exchange) {
    kv_caller caller;
    if (find_caller(exchange, &caller))
        kv_jobs_cancel(jobs_of(exchange), KV_RUN, kv_exchange_capture(exchange, 0), &caller);
}

static void close_run(kv_exchange *exchange) {
    kv_caller caller;
    if (find_caller(exchange, &caller))
        kv_jobs_close_run(jobs_of(exchange), kv_exchange_capture(exchange, 0), &caller);
}

const kv_route kv_job_routes[] = {
    {"POST", "/v1/jobs", post_job, .query = "wait"},
    {"GET", "/v1/jobs/{}", get_job, .query = "wait"},
    {"POST", "/v1/jobs/{}/cancel", cancel_job, .query = "wait"},
    {"POST", "/v1/runs", post_run, KV_ON_PARSER, .query = "wait"},
    {"GET", "/v1/runs/{}", get_run, .query = "wait"},
    {"POST", "/v1/runs/{}/cancel", cancel_run, .query = "wait"},
    {"POST", "/v1/runs/{}/close", close_run, .query = "wait"},
    {0},
};
