#include "daemon/jobs/job.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/jobs/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void count(kv_job *job, int change) {
    kv_jobs *jobs = job->ticket.jobs;
    if (job->phase == KV_AWAITING)
        jobs->awaiting += change;
    else if (job->phase != KV_UNCOUNTED)
        jobs->queued += change;
    if (job->run && job->phase != KV_UNCOUNTED) {
        job->run->members += change;
        job->run->busy_members += job->phase == KV_AWAITING ? 0 : change;
    }
}

static void enter(kv_job *job, kv_phase phase) {
    count(job, -1);
    job->phase = phase;
    count(job, 1);
}

void kv_job_enrol(kv_job *job, kv_roster *run, int64_t position) {
    job->run = run;
    job->position = position;
    if (run)
        snprintf(job->request.run, sizeof job->request.run, "%s", run->run_id);
    enter(job, KV_UNSTARTED);
}

bool kv_job_has_room(const kv_job *job, kv_error *error) {
    const kv_jobs *jobs = job->ticket.jobs;
    if (jobs->queued >= KV_MAX_QUEUED)
        return kv_fail(error, KV_BUSY, "the queue is full: %d jobs are waiting", KV_MAX_QUEUED);
    return !kv_needs_uploads(&job->request.spec) || jobs->awaiting < KV_MAX_AWAITING ||
           kv_fail(error, KV_BUSY, "%d jobs are awaiting uploads already", KV_MAX_AWAITING);
}

static bool admit(kv_ticket *ticket, kv_error *error) {
    kv_job *job = (kv_job *)ticket;
    if (!kv_job_has_room(job, error))
        return false;
    kv_job_enrol(job, NULL, 0);
    return true;
}

void kv_job_end_joining(kv_job *job) {
    if (!job->joining)
        return;
    json_decref(job->joining->posted);
    kv_suite_free(&job->joining->suite);
    free(job->joining);
    job->joining = NULL;
}

static bool may_start_unstored(const kv_ticket *ticket) {
    const kv_job *job = (const kv_job *)ticket;
    return !job->run && !job->request.spec.keep && !kv_needs_uploads(&job->request.spec);
}

static void end(kv_job *job) {
    if (!job->ticket.finished_ms)
        job->ticket.finished_ms = kv_now_ms();
    enter(job, KV_ENDING);
    kv_ticket_save(&job->ticket);
}

void kv_job_give_up(kv_job *job, const char *format, ...) {
    const kv_spec *spec = &job->request.spec;
    kv_result result = {.verdict = KV_ERROR, .checks[KV_CHECK_COMPLETED] = KV_SKIPPED};
    kv_text_append(result.summary, KV_SUMMARY_SIZE, "%s %s on %s: ", kv_spec_op_name(spec),
                   kv_dtypes[spec->dtype].name, spec->backend);
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(result.summary, KV_SUMMARY_SIZE, format, arguments);
    va_end(arguments);
    kv_job_conclude(job, &result);
    end(job);
}

static void destroy(kv_job *job) {
    kv_job_end_joining(job);
    free(job->canonical);
    free(job->unreadable);
    free(job->survey.refusal);
    kv_request_free(&job->request);
    kv_ticket_free(&job->ticket);
}

/* With no verdict and no wish to cancel, a shutdown interrupted it, and its row stays as it is. */
static void task_done(kv_task *task) {
    kv_job *job = (kv_job *)((char *)task - offsetof(kv_job, task));
    if (job->released)
        destroy(job);
    else if (job->finding.verdict || job->cancel_asked)
        end(job);
    else
        enter(job, KV_UNSTARTED);
}

static void submit_task(kv_job *job, void (*done)(kv_task *)) {
    job->task.done = done;
    enter(job, KV_SCHEDULED);
    kv_scheduler_submit(job->ticket.jobs->scheduler, &job->task);
}

static void survey_done(kv_task *task) {
    kv_job *job = (kv_job *)((char *)task - offsetof(kv_job, task));
    task->started = false;
    job->survey.is_running = false;
    if (task->share.cancelled) {
        task_done(task);
    } else if (job->survey.refusal) {
        kv_job_give_up(job, "%s", job->survey.refusal);
    } else {
        kv_job_prepare_task(job);
        submit_task(job, task_done);
    }
}

static void schedule(kv_job *job) {
    const kv_spec *spec = &job->request.spec;
    kv_jobs *jobs = job->ticket.jobs;
    kv_error error;
    job->ready_ns = kv_monotonic_ns();
    job->backend = kv_registry_find(jobs->settings.registry, spec->backend, &error);
    if (spec->op->steps) {
        job->survey.is_running = true;
        kv_job_prepare_survey(job);
        submit_task(job, survey_done);
    } else if (job->known_feasible || kv_job_is_feasible(jobs, spec, &error)) {
        kv_job_prepare_task(job);
        submit_task(job, task_done);
    } else {
        kv_job_give_up(job, "%s", error.detail);
    }
}

static void start(kv_ticket *ticket) {
    kv_job *job = (kv_job *)ticket;
    if (job->phase != KV_UNSTARTED)
        return;
    if (kv_needs_uploads(&job->request.spec))
        enter(job, KV_AWAITING);
    else
        schedule(job);
    if (job->run)
        job->run->note_change(job->run);
}

void kv_job_proceed(kv_job *job) {
    if (job->phase == KV_AWAITING)
        schedule(job);
}

kv_state kv_job_state(const kv_job *job) {
    if (job->task.started && !job->survey.is_running)
        return KV_RUNNING;
    return !job->backend && kv_needs_uploads(&job->request.spec) ? KV_AWAITING_UPLOAD : KV_QUEUED;
}

static kv_state snapshot(kv_ticket *ticket) {
    kv_job *job = (kv_job *)ticket;
    if (job->phase != KV_ENDING)
        return kv_job_state(job);
    return job->finding.verdict ? KV_DONE : KV_CANCELLED;
}

static void note_latency(kv_load *load, uint64_t nanoseconds) {
    double seconds = nanoseconds / 1e9;
    int bucket = 0;
    while (seconds > kv_latency_edges[bucket])
        bucket++;
    load->latency_counts[bucket]++;
    load->latency_sum_s += seconds;
}

static void cancel(kv_ticket *ticket) {
    kv_job *job = (kv_job *)ticket;
    job->cancel_asked = true;
    if (job->phase == KV_SCHEDULED)
        kv_scheduler_cancel(ticket->jobs->scheduler, &job->task);
    else if (job->phase != KV_ENDING)
        end(job);
}

static void saved(kv_ticket *ticket) {
    kv_job *job = (kv_job *)ticket;
    if (ticket->saved_state == KV_DONE && job->task.started)
        note_latency(&ticket->jobs->latencies, kv_monotonic_ns() - job->ready_ns);
    if (kv_state_is_final(ticket->saved_state) && job->run)
        job->run->count_ending(job->run, job->finding.verdict ? job->finding.counts_as
                                                              : kv_state_names[KV_CANCELLED]);
    if (ticket->saving_wish == KV_WISH_TO_CANCEL)
        cancel(ticket);
}

static char *describe(kv_ticket *ticket) {
    kv_job *job = (kv_job *)ticket;
    char *waiting = kv_scheduler_explain(ticket->jobs->scheduler, &job->task);
    char *document = kv_job_document(job, kv_job_state(job), waiting);
    free(waiting);
    return document;
}

static bool needs_client(const kv_ticket *ticket) {
    return ((const kv_job *)ticket)->phase == KV_AWAITING;
}

static void tend(kv_ticket *ticket, int64_t now_ms) {
    kv_job *job = (kv_job *)ticket;
    int64_t expiry_ms = ticket->jobs->settings.upload_expiry_ms;
    if (job->phase == KV_AWAITING && now_ms - ticket->created_ms > expiry_ms)
        kv_job_give_up(job, "its uploads didn't arrive within %" PRId64 " seconds",
                       expiry_ms / 1000);
    else if (job->phase == KV_SCHEDULED && ticket->stored &&
             ticket->saved_state != kv_job_state(job))
        kv_ticket_save(ticket); /* for the lists */
}

static void release(kv_ticket *ticket) {
    kv_job *job = (kv_job *)ticket;
    bool is_scheduled = job->phase == KV_SCHEDULED;
    enter(job, KV_UNCOUNTED);
    if (job->run)
        job->run->note_change(job->run);
    job->released = true;
    if (is_scheduled)
        kv_scheduler_cancel(ticket->jobs->scheduler, &job->task);
    else
        destroy(job);
}

static const kv_ticket_kind job_kind = {
    KV_JOB, admit,    may_start_unstored, start,  snapshot, kv_job_put,
    saved,  describe, needs_client,       cancel, tend,     release};

static int64_t bytes_of_values(const kv_spec *spec) {
    int64_t count = 0;
    for (int k = 0; k < spec->input_count; k++)
        count += spec->inputs[k].value_count;
    return count * sizeof(kv_number);
}

kv_job *kv_job_new(kv_jobs *jobs, const kv_request *request) {
    kv_job *job = kv_allocate(1, sizeof *job);
    kv_ticket_init(&job->ticket, jobs, &job_kind);
    job->request = *request;
    job->ticket.request_bytes = bytes_of_values(&request->spec);
    return job;
}

void kv_job_seal(kv_job *job) {
    job->case_id = kv_case_of_request(&job->request);
    job->canonical = kv_request_text(&job->request);
    job->ticket.request_bytes = bytes_of_values(&job->request.spec) + strlen(job->canonical);
}
