#include "clients/cli/uploads.h"

#include "clients/cli/exec.h"
#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/spec.h"
#include "clients/cli/tensors/tensor_file.h"
#include "daemon/base/memory.h"

#include <stdlib.h>

static void copy_tensor(const kv_task *origin, kv_task *job, const char *leaf) {
    if (!origin || !origin->server)
        kv_die("%s needs an upload of its %s: use keval compare, a suite's \"files\", or a stored "
               "job's id",
               kv_text_at(job->document, "spec.op"), leaf);
    char *route = kv_format("%s/%s", origin->path, leaf);
    char *file = kv_format("%s/tensor.bin", kv_scratch_folder());
    kv_download(origin->server, route, file);
    kv_error error;
    if (!kv_task_put(job, leaf, file, &error))
        kv_die("%s", error.detail);
    free(file);
    free(route);
}

static void copy_uploads(const kv_task *origin, kv_task *job, const json_t *spec) {
    for (size_t k = 0; k < json_array_size(kv_at(spec, "inputs")); k++)
        if (json_is_true(kv_at(json_array_get(kv_at(spec, "inputs"), k), "upload")))
            copy_tensor(origin, job, kv_leaf_of("inputs", k).text);
    if (kv_needs_golden(spec))
        copy_tensor(origin, job, "expected");
}

/* An input that the daemon drew for itself can't be the one that the files came from. */
static void require_every_input(const json_t *spec, const json_t *files) {
    size_t needed = json_array_size(kv_at(spec, "inputs"));
    size_t given = json_array_size(kv_at(files, "input"));
    const char *op = kv_text_at(spec, "op");
    if (kv_at(files, "seed") || !(kv_at(files, "output") || kv_at(files, "golden")))
        return;
    if (needed > given && kv_at(spec, "definition"))
        kv_die("%s needs %zu --input, not %zu", op, needed, given);
    if (needed > given)
        kv_die("%s needs %zu --input, not %zu; to compare with --golden alone, use --op custom:%s",
               op, needed, given, op);
    if (json_is_true(kv_at(spec, "scalar_drawn")))
        kv_die("%s needs --scalar", op);
}

/* On the way, the floats that NumPy lacks lose their names, so the daemon can't tell them apart. */
static bool has_dtype_of(const kv_tensor_file *file, const json_t *tensor, kv_error *error) {
    const char *held = kv_dtypes[file->dtype].name;
    return !kv_dtypes[file->dtype].is_float || !tensor || kv_text_is(tensor, "dtype", held) ||
           kv_invalid(error, "", "the file's dtype is %s, and the tensor's is %s", held,
                      kv_text_at(tensor, "dtype"));
}

/* Returns the one that couldn't be sent, or NULL. */
static const char *send_files(kv_task *job, const json_t *sources, const char *folder,
                              const json_t *tensors, kv_error *error) {
    for (size_t k = 0; k < json_array_size(sources); k++) {
        const char *source = json_string_value(json_array_get(sources, k)), *path;
        kv_tensor_file file;
        if (!kv_tensor_file_open(&file, source, error) ||
            !has_dtype_of(&file, json_array_get(tensors, k), error) ||
            !(path = kv_tensor_file_unpack(&file, error)) ||
            !kv_task_put(job, kv_leaf_of(folder, k).text, path, error))
            return source;
    }
    return NULL;
}

/* Golden files go first, as a job starts once it has all that it needs. */
static void send_given(kv_task *job, const json_t *posted, const json_t *files) {
    kv_error error;
    require_every_input(kv_at(posted, "spec"), files);
    const char *refused = send_files(job, kv_at(files, "golden"), "expected",
                                     kv_at(posted, "tensors.outputs"), &error);
    if (!refused && !kv_needs_golden(kv_at(posted, "spec")))
        refused = send_files(job, kv_at(files, "input"), "inputs", kv_at(posted, "tensors.inputs"),
                             &error);
    if (refused)
        kv_die("%s: %s", refused, error.detail);
}

static void send_outputs(const kv_session *session, kv_task *job, const json_t *posted,
                         const json_t *sources) {
    const json_t *outputs = kv_at(posted, "tensors.outputs");
    if (json_array_size(sources) < json_array_size(outputs))
        kv_die("%s has %zu outputs, and needs a file for each", kv_text_at(posted, "spec.op"),
               json_array_size(outputs));
    kv_error error;
    const char *refused = send_files(job, sources, "outputs", outputs, &error);
    if (!refused)
        return;
    if (!(session->arguments->command->groups & KV_FOR_RUN) ||
        (error.kind != KV_INVALID && error.kind != KV_NOT_FOUND))
        kv_die("%s: %s", refused, error.detail);
    char *message = kv_format("%s: %s", refused, error.detail);
    kv_task_report(job, "report", "fail", message);
    free(message);
}

static bool run_kernel(const kv_session *session, kv_task *job, const json_t *files) {
    const json_t *spec = kv_at(job->document, "spec");
    if (!kv_option(session->arguments, "exec"))
        kv_die("%s on %s needs an upload of its output: name the kernel with --exec, --plugin or "
               "--backend",
               kv_text_at(spec, "op"), kv_text_at(spec, "backend"));
    return kv_exec_job(job, kv_option(session->arguments, "exec"),
                       kv_needs_golden(spec) ? kv_at(files, "input") : NULL);
}

bool kv_supply(const kv_session *session, kv_task *job, kv_uploads from) {
    if (!kv_text_is(job->document, "state", "awaiting_upload"))
        return true;
    json_t *posted = json_incref(job->document);
    bool reached = true;
    if (from.files)
        send_given(job, posted, from.files);
    else
        copy_uploads(from.origin, job, kv_at(posted, "spec"));
    if (kv_at(from.files, "output"))
        send_outputs(session, job, posted, kv_at(from.files, "output"));
    else if (kv_text_is(job->document, "state", "awaiting_upload"))
        reached = run_kernel(session, job, from.files);
    json_decref(posted);
    return reached;
}
