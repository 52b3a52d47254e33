#include "daemon/jobs/upload.h"

#include "daemon/base/text.h"
#include "daemon/jobs/files.h"
#include "daemon/jobs/jobs.h"
#include "daemon/wire/npy.h"
#include "daemon/wire/report.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_REPORT_BYTES = 1 << 20 }; /* in a bundle */

/* The disk lets only one of two files have a name, but knows nothing of a bundle's parts. So a job
 * stores its files side by side, and a bundle alone. Jobs share the locks. */
static pthread_rwlock_t *lock_of(const kv_stored_job *job) {
    enum { LOCKS = 64 };
    static pthread_rwlock_t locks[LOCKS] = {[0 ... LOCKS - 1] = PTHREAD_RWLOCK_INITIALIZER};
    unsigned sum = 0;
    for (const char *letter = job->id; *letter; letter++)
        sum += (unsigned char)*letter;
    return &locks[sum % LOCKS];
}

static bool matches_stored(kv_stored_job *job, kv_file_range range, kv_file_name name,
                           const char *what, kv_error *error) {
    kv_mapping sent = {0}, stored = {0};
    bool same = kv_holdings_map(&job->holdings, name, &stored, error) &&
                kv_mapping_of_range(&sent, range, error);
    if (same && (sent.size != stored.size || memcmp(sent.bytes, stored.bytes, sent.size) != 0))
        same = kv_fail(error, KV_CONFLICT, "the job has another %s already; post a new job", what);
    else if (!same && error->kind == KV_NOT_FOUND)
        kv_fail(error, KV_CONFLICT, "the job isn't awaiting uploads, so it takes no %s", what);
    kv_mapping_close(&sent);
    kv_mapping_close(&stored);
    return same;
}

bool kv_upload_is_complete(kv_stored_job *job) {
    kv_error ignored; /* what can't be read counts as missing */
    kv_holdings_update(&job->holdings, &ignored);
    return !job->awaits_uploads || kv_uploads_are_complete(&job->holdings, &job->request.spec);
}

static bool store(kv_stored_job *job, int tensor, kv_scratch *scratch, kv_error *error) {
    kv_file_name name = kv_file_of(job->id, job->probe, tensor);
    kv_file_range range = {scratch->file, 0, scratch->size};
    pthread_rwlock_rdlock(lock_of(job));
    bool is_settled = kv_upload_is_complete(job) || kv_holdings_have(&job->holdings, name);
    bool is_sound = is_settled || kv_spool_publish(scratch, name, &is_settled, error);
    pthread_rwlock_unlock(lock_of(job));
    return is_sound &&
           (!is_settled || matches_stored(job, range, name, kv_tensor_name(tensor).text, error));
}

static bool store_npy(kv_stored_job *job, int tensor, const kv_mapping *npy, kv_error *error) {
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

bool kv_upload_tensor(kv_stored_job *job, int tensor, kv_scratch *body, bool says_npy,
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

/* Gives the file that a valid one belongs in. */
static bool vet_report(const kv_stored_job *job, const char *body, size_t size, int *file,
                       kv_error *error) {
    if (!kv_is_external(job->request.spec.backend))
        return kv_fail(error, KV_CONFLICT, "only a job on the external backend takes a report");
    json_t *json = kv_posted_json(body, size, error);
    kv_report report = {0};
    bool is_valid = json && kv_report_read(json, &report, error);
    json_decref(json);
    *file = report.verdict ? KV_VERDICT_FILE : KV_REPORT_FILE;
    return is_valid;
}

bool kv_upload_report(kv_stored_job *job, const char *body, size_t size, kv_error *error) {
    kv_scratch scratch = {.spool = kv_jobs_spool(job->jobs)};
    int file = 0;
    bool stored = vet_report(job, body, size, &file, error) &&
                  kv_scratch_append(&scratch, body, size, error) &&
                  store(job, file, &scratch, error);
    kv_scratch_discard(&scratch);
    return stored;
}

static bool vet_bundled_report(kv_stored_job *job, int probe, kv_file_range range, int *file,
                               kv_error *error) {
    if (range.size > MOST_REPORT_BYTES)
        return kv_fail(error, KV_TOO_LARGE, "it is larger than the limit of %d bytes",
                       MOST_REPORT_BYTES);
    kv_mapping text = {0};
    bool is_valid = (probe == KV_NO_PROBE || kv_stored_job_choose(job, probe, error)) &&
                    kv_mapping_of_range(&text, range, error) &&
                    vet_report(job, text.bytes, text.size, file, error);
    kv_mapping_close(&text);
    return is_valid;
}

static bool vet_bundled_tensor(kv_stored_job *job, int probe, int tensor, uint64_t size,
                               kv_error *error) {
    return kv_stored_job_choose(job, probe, error) &&
           kv_upload_is_plausible(job, tensor, size, error) &&
           has_right_size(kv_tensor_of(&job->chosen, tensor), tensor, size, error);
}

/* What follows "probes/P/", which a name may lack. */
static const char *skip_probe(const char *name, int *probe) {
    static const char folder[] = "probes/";
    const char *number = name + strlen(folder);
    size_t digits = strncmp(name, folder, strlen(folder)) == 0 ? strspn(number, "0123456789") : 0;
    bool has_probe = digits > 0 && digits <= KV_PROBE_DIGITS && number[digits] == '/';
    *probe = has_probe ? (int)strtol(number, NULL, 10) : KV_NO_PROBE;
    return has_probe ? number + digits + 1 : name;
}

/* Checks a part as its own route would, and names it as that route would its file. */
static bool adopt_part(kv_stored_job *job, int body, kv_part *part, kv_error *error) {
    int probe, file = 0;
    const char *leaf = skip_probe(part->name, &probe);
    kv_file_range range = {body, part->offset, part->size};
    bool is_valid = strcmp(leaf, "report") == 0
                        ? vet_bundled_report(job, probe, range, &file, error)
                        : kv_tensor_find(leaf, &file, error) &&
                              vet_bundled_tensor(job, probe, file, part->size, error);
    if (!is_valid)
        return kv_fail(error, error->kind, "in the part %s: %s", part->name, error->detail);
    return kv_part_rename(part, body, kv_file_of(job->id, probe, file).name, error);
}

static bool adopt_parts(kv_stored_job *job, int body, kv_parts *parts, kv_error *error) {
    for (size_t i = 0; i < parts->count; i++)
        if (!adopt_part(job, body, &parts->at[i], error))
            return false;
    kv_parts_sort(parts);
    for (size_t i = 1; i < parts->count; i++)
        if (strcmp(parts->at[i - 1].name, parts->at[i].name) == 0)
            return kv_invalid(error, "", "the bundle has %s twice", parts->at[i].name);
    return parts->count || kv_invalid(error, "", "the bundle is empty");
}

static kv_file_name file_of_part(const kv_stored_job *job, const kv_part *part) {
    kv_file_name file = {.job = job->id};
    kv_text_append(file.name, sizeof file.name, "%s", part->name);
    return file;
}

static size_t count_stored(kv_stored_job *job, const kv_parts *parts) {
    size_t count = 0;
    for (size_t i = 0; i < parts->count; i++)
        count += kv_holdings_have(&job->holdings, file_of_part(job, &parts->at[i]));
    return count;
}

static bool parts_match_stored(kv_stored_job *job, int body, const kv_parts *parts,
                               kv_error *error) {
    for (const kv_part *part = parts->at; part < parts->at + parts->count; part++)
        if (!matches_stored(job, (kv_file_range){body, part->offset, part->size},
                            file_of_part(job, part), part->name, error))
            return false;
    return true;
}

/* No part is stored twice, so a job's bundles have no more parts than it has files. */
static bool store_bundle(kv_stored_job *job, kv_scratch *body, const kv_parts *parts,
                         kv_error *error) {
    if (!kv_holdings_update(&job->holdings, error))
        return false;
    size_t stored = count_stored(job, parts);
    if (stored == parts->count || kv_upload_is_complete(job))
        return parts_match_stored(job, body->file, parts, error);
    if (stored)
        return kv_fail(error, KV_CONFLICT,
                       "the job has %zu of the bundle's parts already; send the rest alone",
                       stored);
    return kv_spool_publish(body, kv_holdings_next_bundle(&job->holdings), &(bool){0}, error);
}

bool kv_upload_bundle(kv_stored_job *job, kv_scratch *body, kv_error *error) {
    kv_parts parts = {0};
    bool stored =
        kv_parts_read(&parts, body->file, 0, error) && adopt_parts(job, body->file, &parts, error);
    if (stored) {
        pthread_rwlock_wrlock(lock_of(job));
        stored = store_bundle(job, body, &parts, error);
        pthread_rwlock_unlock(lock_of(job));
    }
    free(parts.at);
    return stored;
}
