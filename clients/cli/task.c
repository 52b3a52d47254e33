#include "clients/cli/task.h"

#include "clients/cli/json.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

bool kv_is_id(const char *text) {
    return strlen(text) == 36 && strspn(text, "0123456789abcdefABCDEF-") == 36;
}

bool kv_is_run(const json_t *document) {
    return kv_at(document, "counts");
}

const char *kv_outcome_of(const json_t *document) {
    const char *verdict = kv_text_at(document, "verdict");
    return *verdict ? verdict : kv_text_at(document, "state");
}

kv_exit kv_exit_of(const json_t *document) {
    if (kv_text_is(document, "verdict", "fail"))
        return KV_EXIT_FAIL;
    bool passed = kv_text_is(document, "verdict", "pass") && kv_text_is(document, "state", "done");
    return passed ? KV_EXIT_PASS : KV_EXIT_TROUBLE;
}

static bool update(kv_task *task, kv_call call, const char *leaf, kv_error *error) {
    char *path = kv_format("%s%s", task->path, leaf);
    call.path = path;
    json_t *document = kv_try(task->server, call, error);
    free(path);
    if (document) {
        json_decref(task->document);
        task->document = document;
    }
    return document;
}

static void cancel(void *context) {
    kv_task *task = context;
    kv_error ignored;
    task->server->patience_s = 0;
    update(task, (kv_call){.method = "POST"}, "/cancel?wait=1", &ignored);
}

bool kv_task_post(kv_task *task, kv_server *server, const char *kind, const json_t *body,
                  kv_error *error) {
    *task = (kv_task){.server = server};
    snprintf(task->path, sizeof task->path, "/v1/%s", kind);
    if (!update(task, (kv_call){.method = "POST", .json = body}, "?wait=0", error))
        return false;
    const char *id = kv_text_at(task->document, "id");
    if (!kv_is_id(id))
        kv_die("%s answered with no id; is it a kevald?", server->url);
    snprintf(task->path, sizeof task->path, "/v1/%s/%s", kind, id);
    kv_cleanup_add(cancel, task);
    return true;
}

kv_leaf kv_leaf_of(const char *folder, size_t index) {
    kv_leaf leaf;
    if (index > 0 || strcmp(folder, "inputs") == 0)
        snprintf(leaf.text, sizeof leaf.text, "%s/%zu", folder, index);
    else
        snprintf(leaf.text, sizeof leaf.text, "%s", strcmp(folder, "outputs") ? folder : "output");
    return leaf;
}

bool kv_task_put(kv_task *task, const char *leaf, const char *file, kv_error *error) {
    char *path = kv_format("/%s?wait=0", leaf);
    bool stored = update(task, (kv_call){.method = "PUT", .file = file}, path, error);
    free(path);
    return stored;
}

void kv_task_report(kv_task *task, const char *leaf, const char *verdict, const char *message) {
    char *text = kv_printable(message), *path = kv_format("/%s?wait=0", leaf);
    json_t *report = json_pack("{ss ss}", "verdict", verdict, "message", text);
    kv_error error;
    if (!update(task, (kv_call){.method = "POST", .json = report}, path, &error))
        kv_die("%s", error.detail);
    json_decref(report);
    free(path);
    free(text);
}

static long long finished_jobs(const json_t *run) {
    long long finished = 0;
    const char *name;
    json_t *count;
    json_object_foreach(kv_at(run, "counts"), name, count) {
        finished += json_integer_value(count);
    }
    return finished;
}

static void show_progress(const json_t *document) {
    if (kv_at(document, "waiting")) {
        kv_progress_show(0, "%s", kv_text_at(document, "waiting"));
        return;
    }
    if (!kv_is_run(document)) {
        kv_progress_show(json_number_value(kv_at(document, "progress")), "%s %s",
                         kv_text_at(document, "spec.op"), kv_text_at(document, "spec.dtype"));
        return;
    }
    long long total = kv_integer_at(document, "total");
    kv_progress_show(total ? (double)finished_jobs(document) / total : 0, "%s",
                     kv_text_at(document, "summary"));
}

static bool is_under_way(const json_t *document) {
    if (kv_text_is(document, "state", "open"))
        return finished_jobs(document) < kv_integer_at(document, "total");
    return kv_text_is(document, "state", "queued") || kv_text_is(document, "state", "running");
}

bool kv_task_wait_up_to(kv_task *task, double seconds) {
    if (!is_under_way(task->document))
        return false;
    show_progress(task->document);
    char query[32];
    snprintf(query, sizeof query, "?wait=%g", seconds);
    kv_error error;
    if (!update(task, (kv_call){0}, query, &error))
        kv_die("%s", error.detail);
    return is_under_way(task->document);
}

void kv_task_wait(kv_task *task) {
    while (kv_task_wait_up_to(task, 0.5))
        continue;
}

void kv_task_close(kv_task *run) {
    kv_error error;
    while (kv_text_is(run->document, "state", "open"))
        if (!update(run, (kv_call){.method = "POST"}, "/close?wait=0.5", &error))
            kv_die("%s", error.detail);
    kv_task_wait(run);
}

json_t *kv_jobs_of_run(kv_server *server, const json_t *run, const char *filter) {
    json_t *newest_first = json_array(), *jobs = json_array(), *page = NULL;
    do {
        char *path = kv_format("/v1/jobs?run=%s&%s&limit=1000", kv_text_at(run, "id"), filter);
        kv_add_query(&path, "cursor", kv_text_at(page, "next"));
        json_decref(page);
        page = kv_ask(server, (kv_call){.path = path});
        json_array_extend(newest_first, kv_at(page, "items"));
        free(path);
    } while (*kv_text_at(page, "next"));
    for (size_t i = json_array_size(newest_first); i-- > 0;)
        json_array_append(jobs, json_array_get(newest_first, i));
    json_decref(newest_first);
    json_decref(page);
    return jobs;
}

json_t *kv_task_release(kv_task *task) {
    kv_cleanup_remove(task);
    return task->document;
}

kv_task kv_task_find(kv_server *server, const char *id) {
    if (!kv_is_id(id))
        kv_die("\"%s\" is not the id of a job or a run; keval history lists them", id);
    static const char *const kinds[] = {"jobs", "runs"};
    kv_task task = {.server = server};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        kv_error error;
        snprintf(task.path, sizeof task.path, "/v1/%s/%s", kinds[i], id);
        if (update(&task, (kv_call){0}, "", &error))
            return task;
        if (error.kind != KV_NOT_FOUND)
            kv_die("%s", error.detail);
    }
    kv_die("%s has no job or run %s", server->url, id);
}
