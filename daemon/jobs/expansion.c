/* Making a run's members from its suite, a few at a time. It is a task, since an entry with a long
 * list of values takes too long for the loop. */
#include "daemon/base/log.h"
#include "daemon/jobs/run.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    WINDOW = 32, /* enough live members to keep the cores busy while their rows are written */
    MOST_BYTES_AT_ONCE = 1 << 20
};

static uint64_t measure(kv_task *task) {
    (void)task;
    return 0;
}

static kv_job *make_member(kv_run *run) {
    while (run->already_stored && run->already_stored[run->next_position])
        run->next_position++;
    int64_t position = run->next_position++;
    kv_request request;
    kv_error error;
    if (!kv_suite_job(&run->suite, position, &request, &error)) {
        kv_log("run %s: job %" PRId64 " is no longer valid: %s", run->ticket.id, position,
               error.detail);
        return NULL;
    }
    kv_job *job = kv_job_new(run->ticket.jobs, &request);
    job->position = position;
    kv_job_seal(job);
    return job;
}

static void make_members(kv_task *task, kv_executor *executor) {
    (void)executor;
    kv_expansion *self = (kv_expansion *)task;
    for (int64_t bytes = 0; self->tried < self->wanted && bytes < MOST_BYTES_AT_ONCE;) {
        kv_job *job = self->members[self->tried++] = make_member(self->run);
        bytes += job ? job->ticket.request_bytes : 0;
    }
}

static void adopt(kv_run *run, kv_job *job) {
    kv_run_set_unexpanded(run, run->unexpanded - 1);
    if (!job) {
        kv_run_count(run, kv_verdict_names[KV_ERROR]);
        return;
    }
    job->ticket.promised = true;
    kv_job_enrol(job, &run->roster, job->position);
    kv_ticket_enlist(&job->ticket);
    kv_ticket_save(&job->ticket);
}

static void adopt_members(kv_task *task) {
    kv_expansion *self = (kv_expansion *)task;
    kv_run *run = self->run;
    for (kv_job **each = self->members; each < self->members + self->tried; each++) {
        if (!task->share.cancelled)
            adopt(run, *each);
        else if (*each)
            (*each)->ticket.kind->release(&(*each)->ticket);
    }
    self->run = NULL;
    kv_run_advance(run);
}

/* Each member has its own copy of an entry's values, so long ones narrow the window. */
static int64_t room_in(const kv_run *run) {
    const kv_jobs *jobs = run->ticket.jobs;
    if (jobs->queued_bytes[KV_JOB] >= KV_MAX_QUEUED_BYTES / 2)
        return run->roster.members == 0;
    return WINDOW + 2 * jobs->settings.threads - run->roster.busy_members;
}

void kv_run_expand(kv_run *run) {
    kv_expansion *self = &run->expansion;
    int64_t wanted = MIN(room_in(run), run->unexpanded);
    if (self->run || wanted <= 0)
        return;
    *self = (kv_expansion){
        .task = {measure, make_members, adopt_members, .size = KV_SHORT, .owner = self},
        .run = run,
        .wanted = MIN(wanted, KV_MOST_EXPANDED)};
    kv_scheduler_submit(run->ticket.jobs->scheduler, &self->task);
}
