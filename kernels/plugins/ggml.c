/* ggml.so: runs ggml's kernels on the device that its argument names. See docs/guides/ggml.md. */
#include "kernels/plugins/ggml_ops.h"

#include <stdio.h>
#include <string.h>

/* In place of ggml's own report, which attaches a debugger and can hang. */
static void print_assertion(const char *message) {
    fprintf(stderr, "%s\n", message);
}

static ggml_backend_t open_backend(const char *argument) {
    static ggml_backend_t backend;
    static bool is_tried;
    if (!is_tried) {
        is_tried = true;
        ggml_set_abort_callback(print_assertion);
        ggml_time_init();
        ggml_backend_load_all();
        backend = ggml_backend_init_by_name(*argument ? argument : "CPU", NULL);
    }
    return backend;
}

static int refuse_device(keval_call *call) {
    char names[160] = "";
    for (size_t i = 0; i < ggml_backend_dev_count(); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 ggml_backend_dev_name(ggml_backend_dev_get(i)));
    return kv_ggml_refuse(call, KEVAL_UNAVAILABLE, "ggml can't open a device \"%.40s\"; it has %s",
                          *call->argument ? call->argument : "CPU", *names ? names : "none");
}

/* An op's integer inputs are its own to check, unless they are all that it has. */
static bool takes_types(const kv_ggml_work *work, const kv_ggml_op *op) {
    bool has_values = false;
    for (int k = 0; k < work->call->input_count; k++) {
        enum ggml_type type = work->inputs[k]->type;
        if (type == GGML_TYPE_I32 || type == GGML_TYPE_I64)
            continue;
        if (!ggml_is_quantized(type) && !(op->types >> type & 1))
            return false;
        has_values = true;
    }
    return has_values;
}

static int build_and_run(kv_ggml_work *work, const kv_ggml_op *op) {
    if (!takes_types(work, op))
        return kv_ggml_refuse(work->call, KEVAL_UNSUPPORTED, "ggml has no %s in this dtype",
                              op->name);
    kv_ggml_tensor *result = op->build(work, op);
    return result ? kv_ggml_run(work, result) : KEVAL_UNSUPPORTED;
}

int keval_run_v1(keval_call *call) {
    const kv_ggml_op *op = kv_ggml_op_find(call->op);
    kv_ggml_work work = {.call = call, .backend = open_backend(call->argument)};
    if (!work.backend)
        return refuse_device(call);
    if (!op)
        return kv_ggml_refuse(call, KEVAL_UNSUPPORTED, "ggml.so doesn't offer %s", call->op);
    work.blocks = ggml_is_quantized(op->blocks) ? op->blocks : GGML_TYPE_COUNT;
    int code = kv_ggml_begin(&work);
    if (code == KEVAL_OK)
        code = build_and_run(&work, op);
    kv_ggml_end(&work);
    return code;
}

const char *keval_describe_v1(const char *argument) {
    static char description[256];
    ggml_backend_t backend = open_backend(argument);
    if (backend)
        snprintf(description, sizeof description, "%s: %s, ggml %s (%s)",
                 ggml_backend_name(backend),
                 ggml_backend_dev_description(ggml_backend_get_device(backend)), ggml_version(),
                 ggml_commit());
    return description;
}
