/* A job's time on a pool thread. */
#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/definition/shapes.h"
#include "daemon/jobs/files.h"
#include "daemon/jobs/job.h"

#include <math.h>
#include <sys/param.h>

static kv_job *job_of(kv_task *task) {
    return (kv_job *)((char *)task - offsetof(kv_job, task));
}

static double tensor_elements(const kv_tensor_spec *tensor) {
    return fmax(tensor->layout.storage, kv_shape_elements(&tensor->layout.shape));
}

/* A matrix product of tensors with up to n elements takes up to n^1.5 steps, each far cheaper than
 * judging an element. */
static double effort(const kv_spec *spec) {
    enum { EVALUATIONS = 10 };
    if (spec->op->steps)
        return EVALUATIONS * kv_work_of_case(spec);
    double elements = 0;
    for (int t = 0; t < kv_tensor_count(spec); t++)
        elements = fmax(elements, tensor_elements(&spec->tensors[t]));
    bool is_product = !spec->op->signature->broadcasts && spec->op->signature->inputs.required > 1;
    return elements * spec->repeat * (is_product ? fmax(1, sqrt(elements) / 32) : 1);
}

kv_task_size kv_task_size_of(const kv_spec *spec) {
    if (spec->plan == KV_DEEP_PLAN || kv_spec_is_exhaustive(spec))
        return KV_LONG;
    if (spec->plan == KV_STANDARD_PLAN)
        return KV_MEDIUM;
    return kv_task_size_for(effort(spec));
}

static uint64_t footprint_of(const kv_job *job) {
    uint64_t limit = job->ticket.jobs->settings.memory_limit;
    uint64_t needed = kv_spec_footprint(&job->request.spec, limit);
    return MIN(needed, limit);
}

static uint64_t measure(kv_task *task) {
    kv_job *job = job_of(task);
    return job->request.spec.op->steps ? job->survey.footprint : footprint_of(job);
}

static void survey(kv_task *task, kv_executor *executor) {
    kv_job *job = job_of(task);
    kv_error error;
    (void)executor;
    if (!job->known_feasible && !kv_job_is_feasible(job->ticket.jobs, &job->request.spec, &error)) {
        job->survey.refusal = kv_duplicate(error.detail);
        return;
    }
    job->survey.size = kv_task_size_of(&job->request.spec);
    job->survey.footprint = footprint_of(job);
}

void kv_job_prepare_survey(kv_job *job) {
    job->task.measured = true; /* as needing nothing */
    job->task.run = survey;
    job->task.size = job->request.spec.plan ? KV_MEDIUM : KV_SHORT;
    job->task.owner = job->run;
}

static void judge(kv_task *task, kv_executor *executor) {
    kv_job *job = job_of(task);
    kv_jobs *jobs = job->ticket.jobs;
    kv_spooled_files files;
    kv_spooled_files_open(&files, jobs->spool, job->ticket.id, &job->request.spec);
    kv_judge_context context = {job->backend, executor, &files.files,
                                .memory_limit = jobs->settings.memory_limit};
    kv_result result = {0};
    kv_error ignored; /* it was found when the job was scheduled */
    if (*job->request.spec.baseline)
        context.baseline =
            kv_registry_find(jobs->settings.registry, job->request.spec.baseline, &ignored);

    int slot = kv_crash_notes_enter(jobs->crash_notes, job->ticket.id);
    kv_judge(&job->request.spec, &context, &result);
    kv_crash_notes_leave(jobs->crash_notes, slot);

    kv_spooled_files_close(&files);
    if (result.verdict)
        kv_job_conclude(job, &result);
    kv_result_free(&result);
}

void kv_job_prepare_task(kv_job *job) {
    const kv_spec *spec = &job->request.spec;
    job->task.measured = false;
    job->task.measure = measure;
    job->task.run = judge;
    job->task.size = spec->op->steps ? job->survey.size : kv_task_size_of(spec);
    job->task.owner = job->run;
    job->task.alone |= spec->bench.wanted && !kv_is_external(spec->backend);
    if (spec->bench.wanted)
        job->task.size = MAX(job->task.size, KV_MEDIUM);
    job->task.device = kv_backend_kind_of(job->backend) == KV_BACKEND_PLUGIN ? job->backend : NULL;
}
