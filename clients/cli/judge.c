#include "clients/cli/judge.h"

#include "clients/cli/exec.h"
#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/spec.h"
#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

static void copy_tensor(const kv_task *origin, kv_task *job, const char *leaf) {
    if (!origin || !origin->server)
        kv_die("this job needs its %s uploaded: use keval compare, or replay a stored job's id",
               leaf);
    char *route = kv_format("%s/%s", origin->path, leaf);
    char *file = kv_format("%s/tensor.bin", kv_scratch_folder());
    kv_download(origin->server, route, file);
    kv_error error;
    if (!kv_task_put(job, leaf, file, &error))
        kv_die("%s", error.detail);
    free(file);
    free(route);
}

static void supply_uploads(const kv_session *session, kv_task *job, const kv_task *origin) {
    for (size_t k = 0; k < json_array_size(kv_at(job->document, "spec.inputs")); k++) {
        char leaf[32];
        snprintf(leaf, sizeof leaf, "inputs/%zu", k);
        if (json_is_true(kv_at(json_array_get(kv_at(job->document, "spec.inputs"), k), "upload")))
            copy_tensor(origin, job, leaf);
    }
    if (strncmp(kv_text_at(job->document, "spec.op"), "custom:", strlen("custom:")) == 0)
        copy_tensor(origin, job, "expected");
    if (!kv_text_is(job->document, "state", "awaiting_upload"))
        return;
    if (!kv_option(session->arguments, "exec"))
        kv_die("the backend %s runs outside the daemon: name the kernel with --exec, --plugin or "
               "--backend",
               kv_text_at(job->document, "spec.backend"));
    kv_exec_job(job, kv_option(session->arguments, "exec"));
}

json_t *kv_try_judge(const kv_session *session, const json_t *spec, const kv_task *origin,
                     kv_error *error) {
    kv_task job;
    if (!kv_task_post(&job, session->server, "jobs", spec, error)) {
        if (error->kind != KV_INVALID)
            kv_die("%s", error->detail);
        return NULL;
    }
    if (kv_text_is(job.document, "state", "awaiting_upload"))
        supply_uploads(session, &job, origin);
    kv_task_wait(&job);
    return kv_task_release(&job);
}

json_t *kv_judge_spec(const kv_session *session, const json_t *spec, const kv_task *origin) {
    kv_error error;
    json_t *job = kv_try_judge(session, spec, origin, &error);
    if (!job && !session->backend && strcmp(error.pointer, "/backend") == 0)
        kv_die("this daemon has no backend \"%s\": name the kernel with --plugin, --exec or "
               "--backend",
               kv_value_format(kv_at(spec, "backend"), 0).text);
    if (!job)
        kv_die("%s", error.detail);
    return job;
}

/* With --db the job is in the private daemon's history; otherwise a private one only judges. */
static kv_task find_origin(const kv_session *session, const char *id) {
    const kv_arguments *arguments = session->arguments;
    bool is_elsewhere =
        session->is_forgetful || (session->is_private && kv_option(arguments, "server"));
    return kv_task_find(is_elsewhere ? kv_connect(arguments, NULL) : session->server, id);
}

/* Of what check --json printed, the first failure is the one to look into. */
static const json_t *job_within(const json_t *document) {
    json_t *items = kv_at(document, "items"), *item;
    size_t i;
    json_array_foreach(items, i, item) {
        if (kv_text_is(item, "verdict", "fail"))
            return item;
    }
    return json_array_size(items) > 0 ? json_array_get(items, 0) : document;
}

void kv_rerun_open(kv_rerun *rerun, const kv_arguments *arguments) {
    const char *source = arguments->operands[0];
    json_t *loaded = kv_is_id(source) ? NULL : kv_load_object(source);
    rerun->session = kv_session_to_judge(arguments);
    rerun->origin = loaded ? (kv_task){.document = loaded} : find_origin(&rerun->session, source);
    if (kv_is_run(rerun->origin.document) || kv_at(rerun->origin.document, "jobs"))
        kv_die("that is a run or a suite, and %s takes one job", arguments->command->name);
    const json_t *job = job_within(rerun->origin.document);
    rerun->spec = json_deep_copy(kv_at(job, "spec") ? kv_at(job, "spec") : job);
    if (!json_is_object(rerun->spec))
        kv_die("that is neither a job's spec nor its result");
    kv_spec_apply(rerun->spec, &rerun->session);
}

void kv_rerun_close(kv_rerun *rerun) {
    if (rerun->origin.server && rerun->origin.server != rerun->session.server)
        kv_server_close(rerun->origin.server);
    json_decref(rerun->origin.document);
    json_decref(rerun->spec);
    kv_session_close(&rerun->session);
}
