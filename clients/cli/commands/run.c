/* run: a suite, or one shard of it. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/push.h"
#include "clients/cli/report.h"
#include "clients/cli/spec.h"
#include "clients/cli/task.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

static json_t *load_suite(const kv_arguments *arguments) {
    json_t *suite = kv_load_object(arguments->operands[0]);
    if (kv_at(suite, "op") && !kv_at(suite, "jobs"))
        kv_die("that is one job, not a suite of \"jobs\"; use keval submit");
    if (json_is_true(kv_at(suite, "open")))
        kv_die("an open suite never ends by itself; take out \"open\"");
    kv_set_from_option(suite, "name", arguments, "name");
    kv_set_from_option(suite, "shard", arguments, "shard");
    kv_set_from_option(suite, "run_key", arguments, "run-key");
    if (kv_option(arguments, "run-key") && !*kv_option(arguments, "run-key"))
        kv_die("--run-key is empty");
    if (kv_option(arguments, "shard") && kv_option(arguments, "push") && !kv_at(suite, "run_key"))
        kv_die("--shard with --push needs --run-key, by which the shards find each other");
    return suite;
}

/* Before anything runs: no output to upload, and no built-in kernel in place of a plugin's. */
static void require_runnable_backends(const json_t *suite, const kv_arguments *arguments) {
    size_t i;
    json_t *entry;
    json_array_foreach(kv_at(suite, "jobs"), i, entry) {
        const json_t *owner = kv_at(entry, "backend") ? entry : suite;
        if (kv_is_external(kv_text_at(owner, "backend")))
            kv_die("run can't supply an external kernel's output; use keval check --exec");
        if (kv_option(arguments, "plugin") && !kv_at(owner, "backend") &&
            !kv_at(entry, "matrix.backend"))
            kv_die("with several plugins, --backend or the suite must say which one to judge");
    }
}

/* Only the daemon knows every way to write a job that needs one. */
static void refuse_to_await_uploads(const kv_task *run) {
    json_t *page = kv_get(run->server, "/v1/jobs?run=%s&state=awaiting_upload&limit=1",
                          kv_text_at(run->document, "id"));
    const json_t *job = json_array_get(kv_at(page, "items"), 0);
    if (job)
        kv_die("%s on %s needs an upload, which run can't supply; use keval compare, or keval "
               "check --exec",
               kv_text_at(job, "spec.op"), kv_text_at(job, "spec.backend"));
    json_decref(page);
}

static json_t *run_suite(const kv_session *session, const json_t *suite) {
    kv_task run;
    kv_error error;
    if (!kv_task_post(&run, session->server, "runs", suite, &error))
        kv_die("%s", error.detail);
    while (kv_task_wait_briefly(&run))
        refuse_to_await_uploads(&run);
    return kv_task_release(&run);
}

static kv_exit push(kv_server *central, const char *path) {
    json_t *reply = kv_push_file(central, path);
    if (!reply)
        return KV_EXIT_TROUBLE;
    kv_note("pushed %lld jobs to %s",
            kv_integer_at(reply, "jobs.imported") + kv_integer_at(reply, "jobs.skipped"),
            central->url);
    json_decref(reply);
    return KV_EXIT_PASS;
}

/* Emptied first, so that a mistyped path costs no run, and an old report can't stand for this one.
 */
static void clear_report(const char *path) {
    char *folder = kv_duplicate(path), *slash = strrchr(folder, '/');
    if (slash && slash > folder) {
        *slash = '\0';
        kv_make_folders(folder);
    }
    free(folder);
    kv_close(kv_open(path, "we"), path);
}

kv_exit kv_command_run(const kv_arguments *arguments) {
    const char *junit = kv_option(arguments, "junit"), *url = kv_option(arguments, "push");
    const char *spool = kv_option(arguments, "spool") ? kv_option(arguments, "spool") : ".";
    json_t *suite = load_suite(arguments);
    kv_server *central = url ? kv_connect_central(arguments, url) : NULL;
    if (central)
        kv_spool_prepare(spool);
    if (junit)
        clear_report(junit);
    kv_session session = kv_session_to_judge(arguments);
    kv_spec_apply(suite, &session);
    require_runnable_backends(suite, arguments);

    json_t *run = run_suite(&session, suite);
    char *unsent = central ? kv_spool_run(session.server, kv_text_at(run, "id"), spool) : NULL;
    char *route = kv_format("/v1/runs/%s/junit", kv_text_at(run, "id"));
    if (junit)
        kv_download(session.server, route, junit);
    kv_exit status = kv_conclude(&session, run);
    if (central) {
        status = kv_exit_worse(status, push(central, unsent));
        kv_server_close(central);
    }
    free(route);
    free(unsent);
    json_decref(suite);
    kv_session_close(&session);
    return status;
}
