/* Reading a posted job, and whether this daemon could ever run it. */
#include "daemon/base/memory.h"
#include "daemon/jobs/files.h"
#include "daemon/jobs/job.h"
#include "daemon/jobs/jobs.h"
#include "daemon/judge/plan/plan.h"

#include <inttypes.h>

static bool fits_memory(const kv_spec *spec, uint64_t limit, kv_error *error) {
    uint64_t needed = spec->plan == KV_SINGLE_CASE ? kv_spec_footprint(spec, limit) : 0;
    return needed <= limit ||
           kv_invalid(error, "/shapes",
                      "the job needs %" PRIu64 " bytes of memory, and the limit is %" PRIu64
                      " (--memory-limit)",
                      needed, limit);
}

static bool fits_quota(const kv_spec *spec, uint64_t quota, kv_error *error) {
    uint64_t needed = 0;
    for (int tensor = 0; spec->plan == KV_SINGLE_CASE && tensor < KV_TENSOR_NEXT_SEED; tensor++)
        if (kv_upload_is_needed(spec, tensor) ||
            (tensor >= KV_TENSOR_OUTPUT && spec->keep && kv_tensor_of(spec, tensor)))
            needed += kv_tensor_bytes(kv_tensor_of(spec, tensor));
    return needed <= quota ||
           kv_invalid(error, "/shapes",
                      "the job needs %" PRIu64 " bytes on disk, and the quota is %" PRIu64
                      " (--upload-quota)",
                      needed, quota);
}

/* Each bound has been checked alone. Together, or with the job's params, they may leave nothing. */
static bool has_probes(const kv_spec *spec, kv_error *error) {
    if (!spec->plan || (!spec->offer.bound_count && !spec->offer.ranks))
        return true;
    kv_plan plan;
    bool found = false;
    kv_plan_build(&plan, spec);
    for (int i = 0; !found && i < plan.count; i++)
        found = kv_shape_elements(&plan.probes[i].spec.outputs->shape) > 0;
    kv_plan_free(&plan);
    char limits[sizeof error->detail] = "";
    kv_offer_describe(&spec->offer, limits, sizeof limits);
    return found ||
           kv_invalid(
               error, spec->offer.bound_count ? "/bounds" : "/rank",
               "no shape with an element suits this job's op and params within its limits: %s",
               limits);
}

static bool has_baseline(const kv_spec *spec, const kv_registry *registry, kv_error *error) {
    if (!*spec->baseline || kv_registry_find(registry, spec->baseline, error))
        return true;
    kv_error unknown = *error;
    return kv_invalid(error, "/baseline", "%s", unknown.detail);
}

bool kv_job_is_feasible(void *jobs, const kv_spec *spec, kv_error *error) {
    const kv_jobs_settings *settings = &((kv_jobs *)jobs)->settings;
    return kv_registry_find(settings->registry, spec->backend, error) &&
           has_baseline(spec, settings->registry, error) && has_probes(spec, error) &&
           fits_memory(spec, settings->memory_limit, error) &&
           fits_quota(spec, settings->upload_quota, error);
}

kv_ticket *kv_job_read(kv_jobs *jobs, json_t *json, kv_error *error) {
    kv_request request;
    if (!kv_request_read(json, &request, error))
        return NULL;
    if (!request.has_seed)
        request.spec.seed = kv_fresh_seed();
    kv_job *job = kv_job_new(jobs, &request);
    job->known_feasible = true; /* it is checked before it is admitted */
    if (*request.run) {
        job->joining = kv_allocate(1, sizeof *job->joining);
        job->joining->posted = json_incref(json);
    }
    return &job->ticket;
}

bool kv_jobs_may_have_steps(const kv_ticket *ticket) {
    if (ticket->kind->noun != KV_JOB)
        return false;
    const kv_op *op = ((const kv_job *)ticket)->request.spec.op;
    return !op || op->steps || op->is_custom; /* a run's defaults may give them */
}

bool kv_jobs_check(kv_ticket *ticket, kv_error *error) {
    kv_job *job = (kv_job *)ticket;
    if (ticket->kind->noun != KV_JOB || job->joining)
        return true;
    kv_spec *spec = &job->request.spec;
    bool valid = kv_spec_validate(spec, error) && kv_job_is_feasible(ticket->jobs, spec, error);
    if (valid)
        kv_job_seal(job);
    else
        ticket->kind->release(ticket);
    return valid;
}
