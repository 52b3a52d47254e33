#include "clients/cli/judge.h"

#include "clients/cli/definition.h"
#include "clients/cli/json.h"
#include "clients/cli/spec.h"

#include <string.h>

json_t *kv_try_judge(const kv_session *session, const json_t *spec, kv_uploads from,
                     kv_error *error) {
    kv_task job;
    if (!kv_task_post(&job, session->server, "jobs", spec, error)) {
        if (error->kind != KV_INVALID)
            kv_die("%s", error->detail);
        return NULL;
    }
    kv_supply(session, &job, from);
    kv_task_wait(&job);
    return kv_task_release(&job);
}

json_t *kv_judge_spec(const kv_session *session, const json_t *spec, kv_uploads from) {
    kv_error error;
    json_t *job = kv_try_judge(session, spec, from, &error);
    if (!job && !session->backend && strcmp(error.pointer, "/backend") == 0)
        kv_die("this daemon has no backend \"%s\": name the kernel with --plugin, --exec or "
               "--backend",
               kv_value_format(kv_at(spec, "backend"), 0).text);
    if (!job)
        kv_die_refused(spec, &error);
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
    if (kv_option(arguments, "definition"))
        kv_spec_define(rerun->spec, kv_option(arguments, "definition"));
    kv_spec_apply(rerun->spec, &rerun->session);
}

void kv_rerun_close(kv_rerun *rerun) {
    if (rerun->origin.server && rerun->origin.server != rerun->session.server)
        kv_server_close(rerun->origin.server);
    json_decref(rerun->origin.document);
    json_decref(rerun->spec);
    kv_session_close(&rerun->session);
}
