#include "daemon/jobs/stored.h"

#include "daemon/jobs/files.h"
#include "daemon/jobs/state.h"
#include "daemon/judge/plan.h"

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
    *job = (kv_stored_job){.jobs = jobs, .probe = KV_NO_PROBE};
    json_t *document = read_document(jobs, id, error);
    if (!document)
        return false;
    snprintf(job->id, sizeof job->id, "%s", id);
    job->awaits_uploads = is_in_state(document, KV_AWAITING_UPLOAD);
    job->has_ended = has_ended(document);
    kv_request request;
    bool recovered = kv_request_recover(document, &request, error);
    json_decref(document);
    if (!recovered)
        return kv_fail(error, KV_CONFLICT, "this release can't read the job's spec: %s",
                       error->detail);
    job->request = request;
    return true;
}

void kv_stored_job_close(kv_stored_job *job) {
    kv_request_free(&job->request);
    kv_spec_free(&job->chosen);
}

static bool is_plan(const kv_stored_job *job, kv_error *error) {
    return job->request.spec.plan != KV_SINGLE_CASE ||
           kv_fail(error, KV_NOT_FOUND, "the job is a single case, so it has no probes");
}

bool kv_stored_job_choose(kv_stored_job *job, int probe, kv_error *error) {
    const kv_spec *spec = &job->request.spec;
    job->probe = probe;
    if (probe == KV_NO_PROBE) {
        kv_spec_copy(&job->chosen, spec);
        return spec->plan == KV_SINGLE_CASE ||
               kv_fail(error, KV_NOT_FOUND,
                       "the job is a plan, so its tensors are under /v1/jobs/%s/probes/P/",
                       job->id);
    }
    if (!is_plan(job, error))
        return false;
    kv_plan plan;
    kv_plan_build(&plan, spec);
    int count = plan.count;
    if (probe < count)
        kv_spec_copy(&job->chosen, &plan.probes[probe].spec);
    kv_plan_free(&plan);
    return probe < count ||
           kv_fail(error, KV_NOT_FOUND, "the plan has %d probes, numbered from 0", count);
}

const kv_tensor_spec *kv_stored_job_tensor(const kv_stored_job *job, int tensor, kv_error *error) {
    const kv_tensor_spec *found = kv_tensor_of(&job->chosen, tensor);
    if (!found)
        kv_fail(error, KV_NOT_FOUND, "there is no %s: the case has %d inputs, numbered from 0",
                kv_tensor_name(tensor), job->chosen.input_count);
    return found;
}

char *kv_stored_job_probes(const kv_stored_job *job, kv_error *error) {
    if (!is_plan(job, error))
        return NULL;
    kv_plan plan;
    kv_plan_build(&plan, &job->request.spec);
    kv_writer out = {0};
    kv_begin_object(&out, NULL);
    kv_begin_list(&out, "items");
    for (int i = 0; i < plan.count; i++)
        kv_write_probe(&out, i, plan.probes[i].purpose, &plan.probes[i].spec);
    kv_end_list(&out);
    kv_end_object(&out);
    kv_plan_free(&plan);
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
