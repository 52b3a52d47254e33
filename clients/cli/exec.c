#include "clients/cli/exec.h"

#include "clients/cli/files.h"
#include "clients/cli/json.h"
#include "clients/cli/spec.h"
#include "clients/cli/tensors/tensor_file.h"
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
    const json_t *own_inputs;
    char *folder, *command, *log;
    bool erred;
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

/* Returns what the file's header says, as job.json has it. */
static json_t *copy_own_input(const workbench *bench, size_t k) {
    const char *source = json_string_value(json_array_get(bench->own_inputs, k));
    char *path = kv_format("%s/input%zu.bin", bench->folder, k);
    kv_tensor_file file;
    kv_error error;
    if (!kv_tensor_file_open(&file, source, &error) ||
        !kv_tensor_file_write_raw(&file, path, &error))
        kv_die("%s: %s", source, error.detail);
    json_t *tensor =
        json_pack("{ss* so* sI}", "dtype", file.dtype ? kv_dtypes[file.dtype].name : NULL, "shape",
                  file.format ? kv_parse_shape(kv_shape_format(&file.shape).text) : NULL, "bytes",
                  (json_int_t)kv_file_size(path));
    free(path);
    return tensor;
}

/* job.json is the case's spec, with every input and output as they lie in their files. */
static void lay_out_case(const workbench *bench, const char *prefix, const json_t *probe) {
    kv_remove_tree(bench->folder);
    kv_make_folders(bench->folder);
    json_t *description = json_copy(kv_at(probe, "spec"));
    json_object_set_new(description, "tensors", json_deep_copy(kv_at(probe, "tensors")));
    for (size_t k = 0; k < json_array_size(bench->own_inputs); k++)
        json_array_append_new(kv_at(description, "tensors.inputs"), copy_own_input(bench, k));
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

/* The first is output.bin, unless the command chose to number it. */
static char *output_path(const workbench *bench, size_t j) {
    char *numbered = kv_format("%s/output%zu.bin", bench->folder, j);
    char *plain = kv_format("%s/output.bin", bench->folder);
    bool is_plain = j == 0 && (kv_file_size(plain) >= 0 || kv_file_size(numbered) < 0);
    free(is_plain ? numbered : plain);
    return is_plain ? plain : numbered;
}

static mishap send_output(kv_task *job, const char *leaf, const char *path, long long bytes) {
    if (kv_file_size(path) < 0 && bytes > 0)
        return describe("fail", false, "the command wrote no %s", basename(path));
    if (kv_file_size(path) < 0)
        kv_close(kv_open(path, "we"), path);
    kv_error error;
    if (kv_task_put(job, leaf, path, &error))
        return (mishap){0};
    if (error.kind != KV_INVALID && (error.kind != KV_TOO_LARGE || kv_file_size(path) == bytes))
        kv_die("%s", error.detail);
    return describe("fail", false, "%s: %s", basename(path), error.detail);
}

/* An older daemon lists no `outputs`. */
static mishap send_outputs(const workbench *bench, const char *prefix, const json_t *probe) {
    const json_t *outputs = kv_at(probe, "tensors.outputs");
    mishap found = {0};
    for (size_t j = 0; !found.verdict && (j == 0 || j < json_array_size(outputs)); j++) {
        const json_t *tensor = j ? json_array_get(outputs, j) : kv_at(probe, "tensors.output");
        char *leaf = kv_format("%s%s", prefix, kv_leaf_of("outputs", j).text);
        char *path = output_path(bench, j);
        found = send_output(bench->job, leaf, path, kv_integer_at(tensor, "bytes"));
        free(path);
        free(leaf);
    }
    return found;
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
static bool run_case(workbench *bench, const char *prefix, const json_t *probe) {
    lay_out_case(bench, prefix, probe);
    mishap found = run_command(bench, json_number_value(kv_at(probe, "spec.timeout_s")));
    if (!found.verdict)
        found = send_outputs(bench, prefix, probe);
    if (found.verdict) {
        bench->erred |= strcmp(found.verdict, "error") == 0;
        add_last_words(&found, bench->log);
        char *leaf = kv_format("%sreport", prefix);
        kv_task_report(bench->job, leaf, found.verdict, found.message);
        free(leaf);
    }
    return !found.ends_plan;
}

static void run_plan(workbench *bench) {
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

bool kv_exec_job(kv_task *job, const char *command, const json_t *inputs) {
    workbench bench = {
        .job = job, .own_inputs = inputs, .folder = kv_format("%s/case", kv_scratch_folder())};
    bench.command = with_folder(command, bench.folder);
    bench.log = kv_format("%s.log", bench.folder);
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
    return !bench.erred;
}
