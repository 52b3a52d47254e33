#include "daemon/jobs/joining.h"

#include "daemon/base/clock.h"
#include "daemon/jobs/jobs.h"
#include "daemon/jobs/run.h"

bool kv_ticket_is_joining(const kv_ticket *ticket) {
    return ticket->kind->noun == KV_JOB && ((const kv_job *)ticket)->joining;
}

static kv_run *open_run_of(const kv_job *job) {
    kv_run *run = (kv_run *)kv_ticket_find(job->ticket.jobs, KV_RUN, job->request.run);
    return run && run->open ? run : NULL;
}

int64_t kv_jobs_borrow_defaults(kv_ticket *ticket) {
    kv_job *job = (kv_job *)ticket;
    kv_run *run = kv_ticket_is_joining(ticket) ? open_run_of(job) : NULL;
    if (!run)
        return 0;
    job->joining->suite = kv_suite_share(&run->suite);
    return ticket->request_bytes + run->ticket.request_bytes;
}

void kv_jobs_apply_defaults(kv_ticket *ticket) {
    kv_job *job = (kv_job *)ticket;
    kv_joining *self = job->joining;
    kv_request request;
    self->completed = true;
    if (kv_suite_join(&self->suite, self->posted, &request, &self->error)) {
        kv_request_free(&job->request);
        job->request = request;
        kv_job_seal(job);
        self->valid = kv_job_is_feasible(ticket->jobs, &request.spec, &self->error);
    }
    json_decref(self->posted);
    self->posted = NULL;
}

static kv_run *run_that_accepts(const kv_job *job, kv_error *error) {
    kv_run *run = job->joining->completed ? open_run_of(job) : NULL;
    if (!run) {
        kv_fail(error, KV_CONFLICT, "no open run has the id %s", job->request.run);
        kv_error_within(error, "/run");
    } else if (run->suite.job_count + run->joined >= KV_MAX_SUITE_JOBS) {
        kv_invalid(error, "/run", "the run has its limit of %d jobs", KV_MAX_SUITE_JOBS);
    } else if (!job->joining->valid) {
        *error = job->joining->error;
    } else {
        return run;
    }
    return NULL;
}

bool kv_job_join(kv_job *job, kv_error *error) {
    kv_run *run = run_that_accepts(job, error);
    if (!run || !kv_job_has_room(job, error))
        return false;
    kv_job_end_joining(job);
    run->has_news = true;
    run->last_activity_ms = kv_now_ms();
    kv_job_enrol(job, &run->roster, run->suite.job_count + run->joined++);
    return true;
}
