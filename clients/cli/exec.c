#include "clients/cli/exec.h"

#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/terminal.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <sysexits.h>

/* 77 is automake's "skip"; 126 and 127 are the shell's, and 255 is ssh's, own failure. */
enum { NOT_OFFERED = 77, NOT_RUNNABLE = 126, NOT_FOUND = 127, SSH_FAILED = 255, LOG_TAIL = 160 };

typedef struct {
    kv_task *job;
    char *folder, *command, *log, *output;
} workbench;

/* What to report of a case that left no output to judge. */
typedef struct {
    const char *verdict; /* NULL if it did leave one */
    char message[320];
    bool ends_plan;
} mishap;

static char *with_folder(const char *command, const char *folder) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (const char *mark; (mark = strstr(command, "{dir}")); command = mark + strlen("{dir}")) {
        fwrite(command, 1, mark - command, stream);
        kv_shell_quote(stream, folder);
    }
    fputs(command, stream);
    fclose(stream);
    return text;
}

/* job.json is the case's spec, with every input and the output as they lie in their files. */
static void lay_out_case(const workbench *bench, const char *prefix, const json_t *probe) {
    kv_remove_tree(bench->folder);
    kv_make_folders(bench->folder);
    json_t *description = json_copy(kv_at(probe, "spec"));
    json_object_set(description, "tensors", kv_at(probe, "tensors"));
    json_object_set_new(description, "seed",
                        kv_typed_string(kv_value_format(kv_at(probe, "spec.seed"), 0).text));
    kv_object_field(description, "params");
    char *text = kv_dump(description, JSON_INDENT(2)),
         *path = kv_format("%s/job.json", bench->folder);
    FILE *file = kv_open(path, "we");
    fprintf(file, "%s\n", text);
    kv_close(file, path);
    free(path);
    free(text);
    json_decref(description);

    for (size_t k = 0; k < json_array_size(kv_at(probe, "tensors.inputs")); k++) {
        char *route = kv_format("%s/%sinputs/%zu", bench->job->path, prefix, k);
        char *input = kv_format("%s/input%zu.bin", bench->folder, k);
        kv_download(bench->job->server, route, input);
        free(input);
        free(route);
    }
}

__attribute__((format(printf, 3, 4))) static mishap describe(const char *verdict, bool ends_plan,
                                                             const char *format, ...) {
    mishap found = {.verdict = verdict, .ends_plan = ends_plan};
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(found.message, sizeof found.message, format, arguments);
    va_end(arguments);
    return found;
}

static mishap judge_status(int status) {
    if (WIFSIGNALED(status))
        return describe("fail", false, "the command died: %s", strsignal(WTERMSIG(status)));
    int code = WEXITSTATUS(status);
    bool is_infrastructure =
        code == EX_UNAVAILABLE || code == NOT_RUNNABLE || code == NOT_FOUND || code == SSH_FAILED;
    const char *verdict = code == NOT_OFFERED ? "skip" : is_infrastructure ? "error" : "fail";
    return describe(code ? verdict : NULL, is_infrastructure, "the command exited with %d", code);
}

static mishap run_command(const workbench *bench, double limit_s) {
    FILE *log = kv_open(bench->log, "we");
    pid_t child =
        kv_child_start((char *[]){"/bin/sh", "-c", bench->command, NULL}, fileno(log), fileno(log));
    fclose(log);
    int status;
    bool ended = kv_child_finish(child, limit_s, &status);
    kv_stop_if_requested();
    if (!ended)
        return describe("fail", true, "the command took longer than --timeout, %g s", limit_s);
    return judge_status(status);
}

static mishap send_output(const workbench *bench, const char *prefix, long long bytes) {
    if (kv_file_size(bench->output) < 0 && bytes > 0)
        return describe("fail", false, "the command wrote no output.bin");
    if (kv_file_size(bench->output) < 0)
        kv_close(kv_open(bench->output, "we"), bench->output);
    char *leaf = kv_format("%soutput", prefix);
    kv_error error;
    bool stored = kv_task_put(bench->job, leaf, bench->output, &error);
    free(leaf);
    if (stored)
        return (mishap){0};
    if (error.kind != KV_INVALID &&
        (error.kind != KV_TOO_LARGE || kv_file_size(bench->output) == bytes))
        kv_die("%s", error.detail);
    return describe("fail", false, "output.bin: %s", error.detail);
}

static void add_last_words(mishap *found, const char *log) {
    char *tail = kv_read_tail(log, LOG_TAIL);
    for (char *end = tail; (end = strpbrk(end, "\r\n\t"));)
        *end = ' ';
    if (*tail)
        kv_text_append(found->message, sizeof found->message, ": %s", tail);
    free(tail);
}

/* Returns whether the plan should go on. */
static bool run_case(const workbench *bench, const char *prefix, const json_t *probe) {
    lay_out_case(bench, prefix, probe);
    mishap found = run_command(bench, json_number_value(kv_at(probe, "spec.timeout_s")));
    if (!found.verdict)
        found = send_output(bench, prefix, kv_integer_at(probe, "tensors.output.bytes"));
    if (found.verdict) {
        add_last_words(&found, bench->log);
        char *leaf = kv_format("%sreport", prefix);
        kv_task_report(bench->job, leaf, found.verdict, found.message);
        free(leaf);
    }
    return !found.ends_plan;
}

static void run_plan(const workbench *bench) {
    json_t *reply = kv_get(bench->job->server, "%s/probes", bench->job->path), *probe;
    size_t i, count = json_array_size(kv_at(reply, "items"));
    json_array_foreach(kv_at(reply, "items"), i, probe) {
        kv_progress_show((double)i / count, "%s %s: %s", kv_text_at(probe, "spec.op"),
                         kv_text_at(probe, "spec.dtype"), kv_text_at(probe, "purpose"));
        char prefix[32];
        snprintf(prefix, sizeof prefix, "probes/%lld/", kv_integer_at(probe, "probe"));
        if (!run_case(bench, prefix, probe) && i + 1 < count) {
            kv_task_report(bench->job, "report", "skip", "not run, after an earlier probe");
            break;
        }
    }
    json_decref(reply);
}

void kv_exec_job(kv_task *job, const char *command) {
    workbench bench = {.job = job, .folder = kv_format("%s/case", kv_scratch_folder())};
    bench.command = with_folder(command, bench.folder);
    bench.log = kv_format("%s.log", bench.folder);
    bench.output = kv_format("%s/output.bin", bench.folder);
    setenv("KEVAL_DIR", bench.folder, true);
    json_t *posted = json_incref(job->document);
    if (kv_at(posted, "spec.plan"))
        run_plan(&bench);
    else
        run_case(&bench, "", posted);
    json_decref(posted);
    free(bench.folder);
    free(bench.command);
    free(bench.log);
    free(bench.output);
}
