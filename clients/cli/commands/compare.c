/* compare: files that a test script has already written. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/file_job.h"
#include "clients/cli/judge.h"
#include "clients/cli/recording.h"
#include "clients/cli/report.h"
#include "clients/cli/spec.h"
#include "clients/cli/tensors/tensor_file.h"

#include <stdlib.h>

static size_t count_of(const kv_arguments *arguments, const char *option) {
    return json_array_size(json_object_get(arguments->options, option));
}

/* A --scalar that is no number names a file of one element, which is the last input. */
static bool take_scalar_file(json_t *options) {
    json_t *given = json_array_get(kv_at(options, "scalar"), 0);
    char *end = NULL;
    kv_tensor_file file;
    kv_error error;
    if (given)
        (void)strtod(json_string_value(given), &end);
    if (!given || !*end || !kv_at(options, "input") ||
        (!kv_tensor_file_open(&file, json_string_value(given), &error) &&
         error.kind == KV_NOT_FOUND))
        return false;
    json_array_append(kv_at(options, "input"), given);
    json_object_del(options, "scalar");
    return true;
}

static void require_scalar(const json_t *spec, const kv_arguments *arguments) {
    size_t last = count_of(arguments, "input") - 1;
    const char *source = kv_option_at(arguments, "input", last);
    kv_tensor_file file;
    kv_error error;
    if (!kv_tensor_file_open(&file, source, &error) || !kv_is_one_element(spec, last, &file))
        kv_die("--scalar %s: the file must hold one element of %s", source,
               kv_text_at(spec, "dtype"));
}

static void require_files(const kv_arguments *arguments, const char *option) {
    const char *source;
    kv_tensor_file file;
    kv_error error;
    for (size_t k = 0; (source = kv_option_at(arguments, option, k)); k++)
        if (!kv_tensor_file_open(&file, source, &error))
            kv_die("--%s %s: %s", option, source, error.detail);
}

static void set_tiles(json_t *spec, const kv_arguments *arguments) {
    const char *tile;
    if (count_of(arguments, "input-storage") > count_of(arguments, "input"))
        kv_die("there are more --input-storage than --input");
    if (count_of(arguments, "output-storage") > count_of(arguments, "output"))
        kv_die("there are more --output-storage than --output");
    for (size_t k = 0; (tile = kv_option_at(arguments, "input-storage", k)); k++)
        json_object_set_new(kv_spec_input(spec, k), "storage", kv_parse_shape(tile));
    for (size_t j = 0; (tile = kv_option_at(arguments, "output-storage", j)); j++)
        json_object_set_new(kv_spec_output(spec, j), "storage", kv_parse_shape(tile));
    for (size_t j = 0; kv_option(arguments, "ignore-padding") && j < count_of(arguments, "output");
         j++)
        json_object_set_new(kv_spec_output(spec, j), "padding", json_string("ignore"));
}

static json_t *start_spec(const kv_arguments *arguments) {
    const char *op = kv_option(arguments, "op");
    json_t *spec =
        kv_spec_of_op(op || kv_option(arguments, "definition") ? op : "custom:golden", arguments);
    if (!kv_option(arguments, "output"))
        kv_die("compare needs --output, the file that the kernel wrote");
    if (kv_needs_golden(spec) && !kv_option(arguments, "golden"))
        kv_die("compare needs an --op from the catalogue, a --definition, or --golden to compare "
               "with");
    if (kv_needs_golden(spec) && kv_option(arguments, "input"))
        kv_die("a custom op is judged by --golden alone, and takes no --input");
    require_files(arguments, "input");
    require_files(arguments, "golden");
    require_files(arguments, "output");
    set_tiles(spec, arguments);
    kv_spec_set_dtype(spec, arguments);
    kv_set_from_option(spec, "name", arguments, "name");
    return spec;
}

kv_exit kv_command_compare(const kv_arguments *arguments) {
    kv_recording recording = kv_recording_prepare(arguments);
    bool has_scalar_file = take_scalar_file(arguments->options);
    json_t *spec = start_spec(arguments);
    kv_session session = kv_session_to_judge(arguments);
    kv_spec_apply(spec, &session);
    kv_describe_files(spec, arguments->options, session.server);
    if (has_scalar_file)
        require_scalar(spec, arguments);

    kv_recording_gather(&recording, &session, spec);
    json_t *job = kv_judge_spec(&session, spec, (kv_uploads){.files = arguments->options});
    kv_recording_finish(&recording, &session);
    kv_exit status = kv_conclude(&session, job);
    status = kv_exit_worse(status, kv_recording_deliver(&recording));
    json_decref(spec);
    kv_session_close(&session);
    return status;
}
