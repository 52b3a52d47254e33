#include "daemon/jobs/recovery.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/jobs/files.h"
#include "daemon/jobs/run.h"
#include "daemon/jobs/stored.h"
#include "daemon/ops/catalogue/catalogue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* After one crash a job runs as usual, since most crashes are no job's doing. After two it runs
 * alone, to find out. */
enum { CRASHES_TO_ISOLATE = 2, STRIKES_TO_GIVE_UP = 2, KILLS_TO_GIVE_UP = 10 };

/* The visitors run on the store's thread while the loop's waits, and only build the tickets. */

static uint64_t seed_of(const json_t *document) {
    const json_t *seed = json_object_get(document, "seed");
    return json_is_string(seed) ? strtoull(json_string_value(seed), NULL, 10)
                                : (uint64_t)json_integer_value(seed);
}

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* For a run whose suite this release can't read: enough of one, from its document, to cancel it. */
static kv_run *stand_in_for_run(kv_jobs *jobs, const json_t *document) {
    kv_suite suite = {.seed = seed_of(document),
                      .labels = json_incref(json_object_get(document, "labels")),
                      .job_count = json_integer_value(json_object_get(document, "total"))};
    kv_text_append(suite.name, sizeof suite.name, "%s", text_of(document, "name"));
    kv_text_append(suite.run_key, sizeof suite.run_key, "%s", text_of(document, "run_key"));
    kv_text_append(suite.backend, sizeof suite.backend, "%s", text_of(document, "backend"));
    suite.sharded = json_is_true(json_object_get(document, "sharded"));
    char *slash;
    suite.shard_index = strtol(text_of(document, "shard"), &slash, 10);
    suite.shard_count = *slash ? strtol(slash + 1, NULL, 10) : 1;
    kv_run *run = kv_run_new(jobs, &suite);
    run->cancelled = true;
    return run;
}

static kv_run *read_run(kv_jobs *jobs, const kv_unfinished *record, const json_t *document) {
    kv_error error;
    kv_suite suite;
    const char *text = record->request ? record->request : "";
    json_t *json = kv_json_parse(text, strlen(text), &error);
    bool read = json && kv_suite_read(json, seed_of(document), kv_spec_validate, &suite, &error);
    json_decref(json);
    if (!read) {
        kv_log("run %s is cancelled, as this release can't read its suite: %s", record->id,
               error.detail);
        return stand_in_for_run(jobs, document);
    }
    kv_run *run = kv_run_new(jobs, &suite);
    run->cancelled = json_is_true(json_object_get(document, "cancelling"));
    return run;
}

static void resume_run(void *jobs, const kv_unfinished *record) {
    json_t *document = json_loads(record->document, 0, NULL);
    kv_run *run = read_run(jobs, record, document);
    json_decref(document);
    kv_ticket_resume(&run->ticket, record);
    run->open = run->ticket.saved_state == KV_OPEN;
    run->already_stored = kv_allocate(run->suite.job_count, sizeof *run->already_stored);
}

static void count_member(void *context, const kv_run_member *member) {
    kv_run *run = context;
    if (member->position < run->suite.job_count)
        run->already_stored[member->position] = true;
    run->joined = MAX(run->joined, member->position + 1 - run->suite.job_count);
    if (member->excused || member->surprising)
        run->counts[member->excused ? KV_COUNT_XFAIL : KV_COUNT_XPASS]++;
    else
        kv_run_count(run, member->verdict ? kv_verdict_names[member->verdict] : member->state);
}

static bool count_members(kv_db *db, kv_run *run, kv_error *error) {
    bool counted = kv_db_run_members(db, run->ticket.id, count_member, run, error);
    int64_t unexpanded = 0;
    for (int64_t position = 0; position < run->suite.job_count; position++)
        unexpanded += !run->already_stored[position];
    kv_run_enrol(run, unexpanded);
    return counted;
}

/* The same for a job, to give it up. As a custom op it keeps whatever name it had. */
static kv_job *stand_in_for_job(kv_jobs *jobs, const json_t *document, const kv_error *error) {
    const json_t *posted = json_object_get(document, "spec");
    kv_request request = {.spec = {.op = kv_op_find("custom:unreadable"),
                                   .dtype = kv_dtype_find(text_of(posted, "dtype")),
                                   .seed = seed_of(posted)},
                          .labels = json_incref(json_object_get(posted, "labels"))};
    kv_text_append(request.spec.custom_name, KV_NAME_SIZE, "%s", text_of(posted, "op"));
    kv_text_append(request.spec.backend, KV_NAME_SIZE, "%s", text_of(posted, "backend"));
    kv_spec_resize(&request.spec, 0, 1);
    kv_job *job = kv_job_new(jobs, &request);
    kv_text_append(job->case_id.text, sizeof job->case_id.text, "%s", text_of(document, "case"));
    job->canonical = posted ? kv_json_dump(posted) : kv_duplicate("{}");
    char reason[KV_SUMMARY_SIZE] = "";
    kv_text_append(reason, sizeof reason, "this release can't read its spec: %s", error->detail);
    job->unreadable = kv_duplicate(reason);
    return job;
}

static void resume_job(void *jobs, const kv_unfinished *record) {
    kv_error error;
    kv_request request;
    kv_run *run = record->run_id ? (kv_run *)kv_ticket_find(jobs, KV_RUN, record->run_id) : NULL;
    json_t *document = kv_json_parse(record->document, strlen(record->document), &error);
    bool read = document && kv_request_recover(document, &request, &error);
    kv_job *job = read ? kv_job_new(jobs, &request) : stand_in_for_job(jobs, document, &error);
    if (read && kv_is_external(request.spec.backend) && kv_is_from_older_planner(document))
        job->unreadable =
            kv_duplicate("it awaited uploads for another release's probes, so post it again");
    json_decref(document);
    if (read)
        kv_job_seal(job);
    kv_ticket_resume(&job->ticket, record);
    kv_job_enrol(job, run ? &run->roster : NULL, record->position);
}

static bool read_unfinished(kv_db *db, void *context, kv_error *error) {
    kv_jobs *jobs = context;
    bool ok = kv_db_unfinished_runs(db, resume_run, jobs, error);
    for (kv_ticket *run = TAILQ_FIRST(&jobs->tickets); ok && run; run = TAILQ_NEXT(run, link))
        ok = count_members(db, (kv_run *)run, error);
    return ok && kv_db_unfinished_jobs(db, resume_job, jobs, error);
}

/* A plugin can kill the daemon. A job in process can only fault or exhaust the memory, so a kill is
 * far likelier to be the operator's. */
static bool is_to_blame(const kv_job *job, kv_suspicion suspicion) {
    kv_error ignored;
    const kv_backend *backend =
        kv_registry_find(job->ticket.jobs->settings.registry, job->request.spec.backend, &ignored);
    bool is_plugin = backend && kv_backend_kind_of(backend) == KV_BACKEND_PLUGIN;
    return suspicion.faults_alone >= STRIKES_TO_GIVE_UP ||
           suspicion.crashes_alone >= (is_plugin ? STRIKES_TO_GIVE_UP : KILLS_TO_GIVE_UP);
}

static void restart_job(kv_job *job) {
    kv_ticket *ticket = &job->ticket;
    kv_suspicion suspicion = kv_crash_notes_recall(ticket->jobs->crash_notes, ticket->id);
    if (job->phase != KV_UNSTARTED)
        return;
    if (job->unreadable) {
        kv_job_give_up(job, "%s", job->unreadable);
        return;
    }
    if (is_to_blame(job, suspicion)) {
        kv_log("job %s is given up, as it keeps taking the daemon down", ticket->id);
        kv_job_give_up(job,
                       "the daemon died %d times while this job ran alone, so it wasn't run again",
                       suspicion.crashes_alone);
        return;
    }
    job->task.alone = suspicion.crashes >= CRASHES_TO_ISOLATE;
    ticket->kind->start(ticket);
    if (job->phase != KV_AWAITING)
        return;
    kv_holdings holdings = {.spool = ticket->jobs->spool, .job = ticket->id};
    bool is_complete = kv_uploads_are_complete(&holdings, &job->request.spec);
    kv_holdings_close(&holdings);
    if (is_complete)
        kv_job_proceed(job);
    else if (ticket->saved_state != KV_AWAITING_UPLOAD) /* restored without its files */
        kv_ticket_save(ticket);
}

static void restart(kv_ticket *ticket) {
    if (ticket->kind->noun == KV_JOB)
        restart_job((kv_job *)ticket);
    else if (((kv_run *)ticket)->cancelled)
        ticket->kind->cancel(ticket);
    else
        ticket->kind->start(ticket);
}

bool kv_recover(kv_jobs *jobs, kv_error *error) {
    if (!kv_store_read_now(jobs->settings.store, read_unfinished, jobs, error))
        return false;
    if (!TAILQ_EMPTY(&jobs->tickets))
        kv_log("resuming %" PRId64 " jobs and %" PRId64 " runs", jobs->queued, jobs->live_runs);

    /* Runs add new members at the end, which start once they are stored. */
    for (kv_ticket *each = TAILQ_FIRST(&jobs->tickets); each && each->stored;
         each = TAILQ_NEXT(each, link))
        restart(each);
    kv_crash_notes_forget_others(jobs->crash_notes);
    return true;
}
