#include "daemon/jobs/upload.h"

#include "daemon/base/text.h"
#include "daemon/jobs/files.h"
#include "daemon/jobs/jobs.h"
#include "daemon/wire/npy.h"
#include "daemon/wire/report.h"

#include <inttypes.h>
#include <string.h>

static bool matches_stored(kv_scratch *scratch, kv_file_name name, const char *what,
                           kv_error *error) {
    kv_mapping sent = {0}, stored = {0};
    bool same = kv_spool_map(scratch->spool, name, &stored, error) &&
                kv_mapping_open(&sent, scratch->file, false, error);
    if (same && (sent.size != stored.size || memcmp(sent.bytes, stored.bytes, sent.size) != 0))
        same = kv_fail(error, KV_CONFLICT, "the job has another %s already; post a new job", what);
    else if (!same && error->kind == KV_NOT_FOUND)
        kv_fail(error, KV_CONFLICT, "the job isn't awaiting uploads, so it takes no %s", what);
    kv_mapping_close(&sent);
    kv_mapping_close(&stored);
    return same;
}

bool kv_upload_is_complete(const kv_stored_job *job) {
    return !job->awaits_uploads ||
           kv_uploads_are_complete(kv_jobs_spool(job->jobs), job->id, &job->request.spec);
}

static bool store(const kv_stored_job *job, int tensor, kv_scratch *scratch, kv_error *error) {
    kv_file_name name = kv_file_of(job->id, job->probe, tensor);
    bool too_late = kv_upload_is_complete(job), existed = false;
    if (!too_late && !kv_spool_publish(scratch, name, &existed, error))
        return false;
    return !(too_late || existed) ||
           matches_stored(scratch, name, kv_tensor_name(tensor).text, error);
}

static bool store_npy(const kv_stored_job *job, int tensor, const kv_mapping *npy,
                      kv_error *error) {
    const kv_tensor_spec *spec = kv_tensor_of(&job->chosen, tensor);
    kv_scratch raw = {.spool = kv_jobs_spool(job->jobs)};
    kv_mapping storage = {0};
    bool stored = kv_scratch_allocate(&raw, kv_tensor_bytes(spec), error) &&
                  kv_mapping_open(&storage, raw.file, true, error);
    if (stored) {
        kv_view view = kv_tensor_view(spec, storage.bytes);
        stored = kv_npy_load(npy->bytes, npy->size, &view, error);
    }
    kv_mapping_close(&storage);
    stored = stored && store(job, tensor, &raw, error);
    kv_scratch_discard(&raw);
    return stored;
}

static bool has_right_size(const kv_tensor_spec *spec, int tensor, uint64_t size, kv_error *error) {
    bool padded = spec->layout.storage != kv_shape_elements(&spec->layout.shape);
    return size == kv_tensor_bytes(spec) ||
           kv_invalid(error, "",
                      "%s needs %" PRIu64 " bytes (%s %s%s), and the upload has %" PRIu64,
                      kv_tensor_name(tensor).text, kv_tensor_bytes(spec),
                      kv_dtypes[spec->dtype].name, kv_shape_format(&spec->layout.shape).text,
                      padded ? " in its whole storage" : "", size);
}

static bool is_wanted(const kv_spec *spec, int tensor, kv_error *error) {
    if (kv_is_expected(tensor) && spec->op->sampler)
        return kv_fail(error, KV_CONFLICT, "a sampler has no expected output");
    if (tensor == KV_TENSOR_NEXT_SEED)
        return (spec->op->sampler && kv_is_external(spec->backend)) ||
               kv_fail(error, KV_CONFLICT, "only an external sampler takes a next_seed sample");
    if (kv_is_expected(tensor) && spec->bench.wanted)
        return kv_fail(error, KV_CONFLICT, "bench draws fresh inputs, so it takes no golden");
    if (kv_is_expected(tensor) || kv_upload_is_needed(spec, tensor))
        return true;
    if (tensor >= KV_TENSOR_OUTPUT)
        return kv_fail(error, KV_CONFLICT,
                       "the output comes from the backend %s; only \"external\" takes an upload",
                       spec->backend);
    return kv_fail(error, KV_CONFLICT,
                   "input %d is generated; to send your own, post a job that gives it "
                   "{\"upload\":true}",
                   tensor);
}

/* Raw elements of the right size may start like a .npy file by chance, but are never a valid one.
 */
static bool is_npy(const kv_mapping *file, uint64_t raw_size) {
    kv_npy_info info;
    kv_error ignored;
    return kv_npy_has_magic(file->bytes, file->size) &&
           (file->size != raw_size || kv_npy_inspect(file->bytes, file->size, &info, &ignored));
}

/* A .npy file of a wider dtype is read, so that the error can name the dtype. */
static bool could_be_npy(const kv_tensor_spec *spec, uint64_t size) {
    return size <= KV_NPY_MAX_HEADER || (size - KV_NPY_MAX_HEADER) / sizeof(double) <=
                                            (uint64_t)kv_shape_elements(&spec->layout.shape);
}

bool kv_upload_is_plausible(const kv_stored_job *job, int tensor, uint64_t size, kv_error *error) {
    const kv_tensor_spec *spec = kv_stored_job_tensor(job, tensor, error);
    return spec && is_wanted(&job->chosen, tensor, error) &&
           (could_be_npy(spec, size) || has_right_size(spec, tensor, size, error));
}

bool kv_upload_tensor(const kv_stored_job *job, int tensor, kv_scratch *body, bool says_npy,
                      kv_error *error) {
    kv_mapping sent;
    if (!kv_upload_is_plausible(job, tensor, body->size, error) ||
        !kv_mapping_open(&sent, body->file, false, error))
        return false;
    const kv_tensor_spec *spec = kv_tensor_of(&job->chosen, tensor);
    bool stored =
        says_npy || is_npy(&sent, kv_tensor_bytes(spec))
            ? store_npy(job, tensor, &sent, error)
            : has_right_size(spec, tensor, sent.size, error) && store(job, tensor, body, error);
    kv_mapping_close(&sent);
    return stored;
}

bool kv_upload_report(const kv_stored_job *job, const char *body, size_t size, kv_error *error) {
    if (!kv_is_external(job->request.spec.backend))
        return kv_fail(error, KV_CONFLICT, "only a job on the external backend takes a report");
    json_t *json = kv_posted_json(body, size, error);
    kv_report report = {0};
    kv_scratch scratch = {.spool = kv_jobs_spool(job->jobs)};
    bool stored = json && kv_report_read(json, &report, error) &&
                  kv_scratch_append(&scratch, body, size, error) &&
                  store(job, report.verdict ? KV_VERDICT_FILE : KV_REPORT_FILE, &scratch, error);
    kv_scratch_discard(&scratch);
    json_decref(json);
    return stored;
}
