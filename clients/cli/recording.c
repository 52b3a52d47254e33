#include "clients/cli/recording.h"

#include "clients/cli/definition.h"
#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/judge.h"
#include "clients/cli/push.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RETRIES = 100 };

static int retries_allowed(const kv_arguments *arguments) {
    double count = kv_option_number(arguments, "retry-failed", 0);
    if (count > MAX_RETRIES || count != (int)count)
        kv_die("--retry-failed needs a whole number up to %d", MAX_RETRIES);
    return (int)count;
}

static const char *spool_of(const kv_arguments *arguments) {
    return kv_option(arguments, "spool") ? kv_option(arguments, "spool") : ".";
}

/* Emptied first, so that an old report can't stand for this one. */
static void clear_report(const char *path) {
    char *folder = kv_duplicate(path), *slash = strrchr(folder, '/');
    if (slash && slash > folder) {
        *slash = '\0';
        kv_make_folders(folder);
    }
    free(folder);
    kv_close(kv_open(path, "we"), path);
}

kv_recording kv_recording_prepare(const kv_arguments *arguments) {
    const char *url = kv_option(arguments, "push");
    retries_allowed(arguments);
    if (url)
        kv_spool_prepare(spool_of(arguments));
    if (kv_option(arguments, "junit"))
        clear_report(kv_option(arguments, "junit"));
    return (kv_recording){.arguments = arguments,
                          .central = url ? kv_connect_central(arguments, url) : NULL,
                          .retries = json_array()};
}

void kv_recording_start(kv_recording *recording, const kv_session *session, json_t *suite) {
    kv_set_from_option(suite, "name", recording->arguments, "name");
    if (retries_allowed(recording->arguments) > 0 && json_array_size(kv_at(suite, "jobs")) > 0)
        json_object_set_new(suite, "open", json_true());
    kv_error error;
    if (!kv_task_post(&recording->run, session->server, "runs", suite, &error))
        kv_die_refused(suite, &error);
}

void kv_recording_gather(kv_recording *recording, const kv_session *session, json_t *spec) {
    const kv_arguments *arguments = recording->arguments;
    if (!recording->central && !kv_option(arguments, "junit") && !kv_at(spec, "name") &&
        retries_allowed(arguments) == 0)
        return;
    json_t *suite = json_pack("{sb sO* sO* sO*}", "open", true, "backend", kv_at(spec, "backend"),
                              "labels", kv_at(spec, "labels"), "seed", kv_at(spec, "seed"));
    kv_recording_start(recording, session, suite);
    json_decref(suite);
    json_object_set(spec, "run", kv_at(recording->run.document, "id"));
}

const json_t *kv_recording_files(const kv_recording *recording, const json_t *spec) {
    const json_t *files = json_object_get(recording->files, kv_text_at(spec, "name"));
    return json_is_object(files) ? files : NULL;
}

/* A stored spec leaves out what limits nothing, and the suite's defaults mustn't fill that in. */
static json_t *spec_to_retry(const json_t *job) {
    json_t *spec = json_pack("{s{} ss sb si sO}", "bounds", "layouts", "any", "in_place", false,
                             "min_coverage", 0, "run", kv_at(job, "run"));
    json_object_update(spec, kv_at(job, "spec"));
    return spec;
}

static void note_retries(kv_recording *recording, const json_t *spec, const json_t *last,
                         int count) {
    const char *name = kv_text_at(spec, "name");
    bool passed = kv_text_is(last, "verdict", "pass"), failed = kv_text_is(last, "verdict", "fail");
    json_t *text =
        json_sprintf("%s%s%s %s %s failed%s %d%s", name, *name ? ": " : "", kv_text_at(spec, "op"),
                     kv_text_at(spec, "dtype"),
                     kv_at(spec, "plan") ? "plan" : kv_list_format(kv_at(spec, "shapes")).text,
                     passed   ? ", then passed on the same seed at retry"
                     : failed ? ""
                              : ", and had no verdict at retry",
                     count + failed, failed ? " times on the same seed" : "");
    const char *label = passed ? "flaky" : failed ? "steady" : "retried";
    json_array_append_new(recording->retries, json_pack("{ss so*}", "label", label, "text", text));
}

/* A retry joins the run, where both verdicts on one seed mark a flake and the failure still counts.
 */
static void retry(kv_recording *recording, const kv_session *session, const json_t *job) {
    kv_uploads from = {.files = kv_recording_files(recording, kv_at(job, "spec"))};
    if (kv_at(job, "counts_as") || kv_at(from.files, "output"))
        return;
    json_t *spec = spec_to_retry(job), *last = NULL;
    int count = 0;
    do {
        json_decref(last);
        last = kv_judge_spec(session, spec, from);
    } while (++count < retries_allowed(recording->arguments) &&
             kv_text_is(last, "verdict", "fail"));
    note_retries(recording, spec, last, count);
    json_decref(last);
    json_decref(spec);
}

static void retry_failures(kv_recording *recording, const kv_session *session) {
    json_t *failed = kv_jobs_of_run(session->server, recording->run.document, "verdict=fail");
    for (size_t i = 0; i < json_array_size(failed); i++)
        retry(recording, session, json_array_get(failed, i));
    json_decref(failed);
}

void kv_recording_finish(kv_recording *recording, const kv_session *session) {
    const kv_arguments *arguments = recording->arguments;
    if (!recording->run.document)
        return;
    if (retries_allowed(arguments) > 0 &&
        !kv_text_is(recording->run.document, "state", "cancelled"))
        retry_failures(recording, session);
    kv_task_close(&recording->run);
    const char *id = kv_text_at(kv_task_release(&recording->run), "id");
    if (recording->central)
        recording->unsent = kv_spool_run(session->server, id, spool_of(arguments));
    char *route = kv_format("/v1/runs/%s/junit", id);
    if (kv_option(arguments, "junit"))
        kv_download(session->server, route, kv_option(arguments, "junit"));
    free(route);
}

static kv_exit push(kv_server *central, const char *path) {
    json_t *reply = kv_push_file(central, path);
    if (!reply)
        return KV_EXIT_TROUBLE;
    long long count = kv_integer_at(reply, "jobs.imported") + kv_integer_at(reply, "jobs.skipped");
    kv_note("pushed %lld job%s to %s", count, count == 1 ? "" : "s", central->url);
    json_decref(reply);
    return KV_EXIT_PASS;
}

kv_exit kv_recording_deliver(kv_recording *recording) {
    size_t i;
    json_t *line;
    json_array_foreach(recording->retries, i, line) {
        if (kv_option(recording->arguments, "json"))
            kv_note("%s: %s", kv_text_at(line, "label"), kv_text_at(line, "text"));
        else
            kv_print_field(kv_text_at(line, "label"), "%s", kv_text_at(line, "text"));
    }
    kv_exit status = recording->unsent ? push(recording->central, recording->unsent) : KV_EXIT_PASS;
    if (recording->central)
        kv_server_close(recording->central);
    free(recording->unsent);
    json_decref(recording->retries);
    json_decref(recording->files);
    json_decref(recording->run.document);
    return status;
}
