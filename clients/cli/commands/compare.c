/* compare: files that a test script has already written. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/files.h"
#include "clients/cli/report.h"
#include "clients/cli/spec.h"
#include "clients/cli/task.h"

#include <string.h>
#include <strings.h>

enum { NPY_HEADER_SIZE = 4096, NPY_TEXT_START = 12 };

/* What a .npy file says of itself, to stand in for options. The daemon checks the file. */
typedef struct {
    char shape[256]; /* "" for a headerless file */
    char dtype[16];  /* "" also where its items are raw bits */
} npy_hints;

static npy_hints read_hints(const char *path) {
    char header[NPY_HEADER_SIZE + 1] = "", kind = 0;
    FILE *file = kv_open(path, "re");
    bool is_npy = fread(header, 1, NPY_HEADER_SIZE, file) > NPY_TEXT_START &&
                  memcmp(header, "\x93NUMPY", 6) == 0;
    kv_close(file, path);
    const char *text = header + NPY_TEXT_START - 2 * (header[6] == 1);
    const char *shape = strstr(text, "'shape':"), *type = strstr(text, "'descr':");
    npy_hints hints = {"", ""};
    unsigned size;
    if (!is_npy || !shape || !type || sscanf(shape, "'shape': %255[^)]", hints.shape) != 1 ||
        sscanf(type, "'descr': '%*c%c%2u", &kind, &size) != 2)
        return hints;
    if (kind == 'f' && size == 1)
        strcpy(hints.dtype, "float8_e5m2"); /* as ml_dtypes saves it */
    else if (kind == 'f' || kind == 'i' || kind == 'u')
        snprintf(hints.dtype, sizeof hints.dtype, "%s%u",
                 kind == 'f'   ? "float"
                 : kind == 'i' ? "int"
                               : "uint",
                 size * 8);
    else if (kind == 'b')
        strcpy(hints.dtype, "bool");
    return hints;
}

static size_t input_count(const kv_arguments *arguments) {
    return json_array_size(json_object_get(arguments->options, "input"));
}

/* The files whose shapes the job lists: its inputs or, with none, its output. */
static const char *shaping_file(const kv_arguments *arguments, size_t k) {
    if (input_count(arguments) > 0)
        return kv_option_at(arguments, "input", k);
    const char *golden = kv_option(arguments, "golden"), *output = kv_option(arguments, "output");
    return k > 0 ? NULL : golden && *read_hints(golden).shape ? golden : output;
}

/* The last input gives the dtype, as the first of `where` is its condition. */
static void describe_from_headers(json_t *spec, const kv_arguments *arguments) {
    json_t *shapes = json_array();
    npy_hints hints = {"", ""};
    const char *path;
    for (size_t k = 0; (path = shaping_file(arguments, k)); k++) {
        hints = read_hints(path);
        if (!*hints.shape && !kv_option(arguments, "shape"))
            kv_die("%s has no header to give its shape, so --shape must", path);
        json_array_append_new(shapes, kv_parse_shape(hints.shape));
    }
    if (!*hints.dtype && !kv_option(arguments, "dtype"))
        kv_die("the files don't say what their elements are, so --dtype must");
    json_object_set_new(spec, "shapes", shapes);
    json_object_set_new(spec, "dtype", json_string(hints.dtype));
    hints = read_hints(kv_option(arguments, "output"));
    if (*hints.dtype && strcasecmp(kv_text_at(spec, "op"), "cast") == 0)
        json_object_set_new(kv_object_field(spec, "output"), "dtype", json_string(hints.dtype));
}

static void describe_layouts(json_t *spec, const kv_arguments *arguments) {
    json_t *inputs = json_array();
    if (kv_option_at(arguments, "input-storage", input_count(arguments)))
        kv_die("there are more --input-storage than --input");
    for (size_t k = 0; k < input_count(arguments); k++) {
        const char *tile = kv_option_at(arguments, "input-storage", k);
        json_array_append_new(inputs, json_pack("{sb so*}", "upload", true, "storage",
                                                tile ? kv_parse_shape(tile) : NULL));
    }
    if (input_count(arguments) > 0)
        json_object_set(spec, "inputs", inputs);
    json_decref(inputs);
    const char *tile = kv_option(arguments, "output-storage");
    if (tile)
        json_object_set_new(kv_object_field(spec, "output"), "storage", kv_parse_shape(tile));
    if (kv_option(arguments, "ignore-padding"))
        json_object_set_new(kv_object_field(spec, "output"), "padding", json_string("ignore"));
}

static void require_files(const kv_arguments *arguments, const char *option) {
    const char *path;
    for (size_t k = 0; (path = kv_option_at(arguments, option, k)); k++)
        if (kv_file_size(path) < 0)
            kv_die("--%s %s: there is no such regular file", option, path);
}

static json_t *spec_from_files(const kv_arguments *arguments) {
    const char *op = kv_option(arguments, "op");
    bool is_custom = !op || strncasecmp(op, "custom:", strlen("custom:")) == 0;
    if (!kv_option(arguments, "output"))
        kv_die("compare needs --output, the file that the kernel wrote");
    if (is_custom && !kv_option(arguments, "golden"))
        kv_die("compare needs an --op from the catalogue, or --golden to compare with");
    if (is_custom && input_count(arguments) > 0)
        kv_die("a custom op is judged by --golden alone, and takes no --input");
    require_files(arguments, "input");
    require_files(arguments, "golden");
    require_files(arguments, "output");
    json_t *spec = json_pack("{so ss}", "op", kv_typed_string(op ? op : "custom:golden"), "backend",
                             "external");
    describe_from_headers(spec, arguments);
    describe_layouts(spec, arguments);
    kv_spec_set_dtype(spec, arguments);
    return spec;
}

/* An input that the daemon drew for itself can't be the one that the kernel saw. */
static void require_every_input(const json_t *job, const kv_arguments *arguments) {
    size_t needed = json_array_size(kv_at(job, "spec.inputs"));
    const char *op = kv_text_at(job, "spec.op");
    if (kv_option(arguments, "seed"))
        return;
    if (needed > input_count(arguments))
        kv_die("%s needs %zu --input, not %zu; to compare with --golden alone, use --op custom:%s",
               op, needed, input_count(arguments), op);
    if (json_is_true(kv_at(job, "spec.scalar_drawn")))
        kv_die("%s needs --scalar", op);
}

static void upload(kv_task *job, const char *leaf, const char *path) {
    kv_error error;
    if (path && !kv_task_put(job, leaf, path, &error))
        kv_die("%s: %s", path, error.detail);
}

kv_exit kv_command_compare(const kv_arguments *arguments) {
    json_t *spec = spec_from_files(arguments);
    kv_session session = kv_session_to_judge(arguments);
    kv_spec_apply(spec, &session);
    kv_task job;
    kv_error error;
    if (!kv_task_post(&job, session.server, "jobs", spec, &error))
        kv_die("%s", error.detail);
    require_every_input(job.document, arguments);
    for (size_t k = 0; k < input_count(arguments); k++) {
        char leaf[32];
        snprintf(leaf, sizeof leaf, "inputs/%zu", k);
        upload(&job, leaf, kv_option_at(arguments, "input", k));
    }
    upload(&job, "expected", kv_option(arguments, "golden"));
    upload(&job, "output", kv_option(arguments, "output"));
    kv_task_wait(&job);
    kv_exit status = kv_conclude(&session, kv_task_release(&job));
    json_decref(spec);
    kv_session_close(&session);
    return status;
}
