#include "daemon/ops/models/windows.h"

#include <stdio.h>
#include <string.h>

enum { LARGEST_PARAM = 1 << 20 };

/* The value of the param that starts with `prefix`, on the same axis as `name`; or 0. */
static int64_t beside(const kv_op *op, const kv_number *params, const char *name,
                      const char *prefix) {
    const char *suffix = name + strlen(name) - 2;
    char wanted[KV_NAME_SIZE];
    snprintf(wanted, sizeof wanted, "%s%s", prefix, *suffix == '_' ? suffix : "");
    int i = kv_op_param_index(op, wanted);
    return i < 0 ? 0 : params[i].integer;
}

static bool starts_with(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* A pool's padding is at most half its window, and an output's is less than a step. */
static int64_t largest_value(const kv_op *op, const kv_number *params, const char *name) {
    int64_t size = beside(op, params, name, "kernel_size"),
            stride = beside(op, params, name, "stride"),
            dilation = beside(op, params, name, "dilation");
    if (starts_with(name, "output_padding"))
        return (stride > dilation ? stride : dilation) - 1;
    return starts_with(name, "padding") && size ? size / 2 : LARGEST_PARAM;
}

/* What a param depends on comes before it. */
bool kv_check_window_params(const kv_op *op, const kv_number *params, kv_error *error) {
    for (int i = 0; i < kv_op_param_count(op); i++) {
        const kv_param_info *info = &op->params[i];
        if (!kv_param_is_within(info->name, params[i],
                                info->type == KV_PARAM_INTEGER && info->default_value > 0,
                                (double)largest_value(op, params, info->name), error))
            return false;
    }
    return true;
}
