#include "daemon/jobs/stored.h"

#include "daemon/jobs/files.h"
#include "daemon/jobs/plans.h"
#include "daemon/jobs/state.h"
#include "daemon/judge/bench/rounds.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *id;
    char *text;
} lookup;

static bool read_text(kv_db *db, void *context, kv_error *error) {
    lookup *self = context;
    self->text = kv_db_job_document(db, self->id, error);
    return self->text;
}

static json_t *read_document(kv_jobs *jobs, const char *id, kv_error *error) {
    lookup self = {.id = id};
    bool found = kv_store_read_now(jobs->settings.store, read_text, &self, error);
    json_t *document = found ? kv_document_parse(self.text, error) : NULL;
    free(self.text);
    return document;
}

static bool is_in_state(const json_t *document, kv_state state) {
    const char *name = json_string_value(json_object_get(document, "state"));
    return name && strcmp(name, kv_state_names[state]) == 0;
}

static bool has_ended(const json_t *document) {
    return is_in_state(document, KV_DONE) || is_in_state(document, KV_CANCELLED);
}

bool kv_request_recover(const json_t *document, kv_request *request, kv_error *error) {
    if (!kv_request_read(json_object_get(document, "spec"), request, error))
        return false;
    if (kv_spec_validate(&request->spec, error))
        return true;
    kv_request_free(request);
    return false;
}

bool kv_stored_job_open(kv_stored_job *job, kv_jobs *jobs, const char *id, kv_error *error) {
    *job = (kv_stored_job){
        .jobs = jobs, .holdings = {.spool = jobs->spool, .job = job->id}, .probe = KV_NO_PROBE};
    json_t *document = job->document = read_document(jobs, id, error);
    if (!document)
        return false;
    snprintf(job->id, sizeof job->id, "%s", id);
    job->awaits_uploads = is_in_state(document, KV_AWAITING_UPLOAD);
    job->has_ended = has_ended(document);
    kv_request request;
    if (!kv_request_recover(document, &request, error))
        return kv_fail(error, KV_CONFLICT, "this release can't read the job's spec: %s",
                       error->detail);
    job->request = request;
    return true;
}

void kv_stored_job_close(kv_stored_job *job) {
    kv_request_free(&job->request);
    kv_spec_free(&job->chosen);
    kv_holdings_close(&job->holdings);
    json_decref(job->document);
    job->document = NULL;
}

bool kv_is_from_older_planner(const json_t *document) {
    return json_object_get(json_object_get(document, "spec"), "plan") &&
           json_integer_value(json_object_get(document, "planner")) != KV_PLANNER;
}

static bool has_probes(const kv_stored_job *job, kv_error *error) {
    if (job->request.spec.plan == KV_SINGLE_CASE)
        return kv_fail(error, KV_NOT_FOUND, "the job is a single case, so it has no probes");
    return !kv_is_from_older_planner(job->document) ||
           kv_fail(error, KV_CONFLICT,
                   "another release planned this job, so only its listed failures and "
                   "its stored outputs' raw bytes can be given; post its spec again for today's "
                   "probes");
}

static bool choose_listed_failure(kv_stored_job *job, int probe) {
    size_t i;
    json_t *failure;
    json_array_foreach(json_object_get(job->document, "failures"), i, failure) {
        const json_t *number = json_object_get(failure, "probe");
        kv_request request;
        kv_error ignored;
        if (!json_is_integer(number) || json_integer_value(number) != probe ||
            !kv_request_recover(failure, &request, &ignored))
            continue;
        kv_spec_copy(&job->chosen, &request.spec);
        kv_request_free(&request);
        return true;
    }
    return false;
}

bool kv_stored_job_choose(kv_stored_job *job, int probe, kv_error *error) {
    const kv_spec *spec = &job->request.spec;
    kv_spec_free(&job->chosen);
    job->probe = probe;
    if (probe == KV_NO_PROBE) {
        kv_spec_copy(&job->chosen, spec);
        return spec->plan == KV_SINGLE_CASE ||
               kv_fail(error, KV_NOT_FOUND,
                       "the job is a plan, so its tensors are under /v1/jobs/%s/probes/P/",
                       job->id);
    }
    if (spec->bench.wanted) {
        kv_spec timed = kv_timed_case(spec, probe);
        kv_spec_copy(&job->chosen, &timed);
        return probe < KV_BENCH_CALLS ||
               kv_fail(error, KV_NOT_FOUND, "a bench's calls are numbered below %d",
                       KV_BENCH_CALLS);
    }
    if (choose_listed_failure(job, probe))
        return true;
    if (!has_probes(job, error))
        return false;
    kv_shared_plan *shared = kv_shared_plan_of(job->id, spec);
    int count = shared->plan.count;
    if (probe < count)
        kv_spec_copy(&job->chosen, &shared->plan.probes[probe].spec);
    kv_release(&shared->counted);
    return probe < count ||
           kv_fail(error, KV_NOT_FOUND, "the plan has %d probes, numbered from 0", count);
}

const kv_tensor_spec *kv_stored_job_tensor(const kv_stored_job *job, int tensor, kv_error *error) {
    const kv_tensor_spec *found = kv_tensor_of(&job->chosen, tensor);
    if (!found)
        kv_fail(error, KV_NOT_FOUND, "there is no %s: the case has %d %s, numbered from 0",
                kv_tensor_name(tensor).text,
                tensor < KV_TENSOR_EXPECTED ? job->chosen.input_count : job->chosen.output_count,
                tensor < KV_TENSOR_EXPECTED ? "inputs" : "outputs");
    return found;
}

char *kv_stored_job_probes(const kv_stored_job *job, kv_error *error) {
    if (!has_probes(job, error))
        return NULL;
    kv_shared_plan *shared = kv_shared_plan_of(job->id, &job->request.spec);
    const kv_plan plan = shared->plan;
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_begin_list(&out, "items");
    for (int i = 0; i < plan.count; i++)
        kv_write_probe(&out, i, plan.probes[i].purpose, &plan.probes[i].spec);
    kv_end_list(&out);
    kv_end_object(&out);
    kv_release(&shared->counted);
    return kv_writer_finish(&out);
}

bool kv_stored_job_is_gone(void *jobs, const char *id) {
    kv_error error;
    json_t *document = read_document(jobs, id, &error);
    bool gone = !document && error.kind == KV_NOT_FOUND;
    json_decref(document);
    return gone;
}

bool kv_stored_job_can_spare_files(void *jobs, const char *id) {
    kv_error error;
    json_t *document = read_document(jobs, id, &error);
    if (!document)
        return error.kind == KV_NOT_FOUND;
    bool kept = json_is_true(json_object_get(json_object_get(document, "spec"), "keep"));
    bool spare = has_ended(document) && !kept;
    json_decref(document);
    return spare;
}
