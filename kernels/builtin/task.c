#include "kernels/builtin/kernel.h"

#include <string.h>

static const kv_kernel *find_kernel(const kv_kernel *const *tables, const char *name,
                                    kv_dtype dtype) {
    for (; *tables; tables++)
        for (const kv_kernel *kernel = *tables; kernel->name; kernel++)
            if (kernel->dtypes >> dtype & 1 && kernel->name[0] == name[0] &&
                strcmp(kernel->name, name) == 0)
                return kernel;
    return NULL;
}

static const kv_kernel *choose_kernel(const kv_kernel_set *set, const char *name, kv_dtype dtype) {
    const kv_kernel *narrow =
        kv_lane_size(dtype) == 4 ? find_kernel(set->lanes32, name, dtype) : NULL;
    return narrow ? narrow : find_kernel(set->lanes64, name, dtype);
}

static bool find_param(const keval_call *call, const char *name, keval_param *param) {
    for (int i = 0; i < call->param_count; i++)
        if (strcmp(call->params[i].name, name) == 0) {
            *param = call->params[i];
            return true;
        }
    return false;
}

static bool find_params(kv_task *task) {
    const char *const *names = task->kernel->params;
    for (int i = 0; i < KV_KERNEL_PARAMS && names[i]; i++)
        if (!find_param(task->call, names[i], &task->params[i]))
            return false;
    return true;
}

bool kv_task_resolve(kv_task *task, const kv_kernel_set *set, const keval_call *call) {
    if (call->output_count != 1)
        return false;
    const DLTensor *typed =
        call->input_count ? &call->inputs[call->input_count - 1] : call->outputs;
    kv_dtype dtype = kv_dtype_from_dlpack(typed->dtype);
    const kv_kernel *kernel = choose_kernel(set, call->op, dtype);
    *task = (kv_task){call, kernel, set->converters, dtype,
                      .output_dtype = kv_dtype_from_dlpack(call->outputs->dtype)};
    task->on_halves = kernel && kernel->halves && (dtype == KV_FLOAT16 || dtype == KV_BFLOAT16);
    return kernel && task->output_dtype != KV_NO_DTYPE &&
           call->input_count >= kernel->driver->min_inputs &&
           call->input_count <= kernel->driver->max_inputs && find_params(task);
}
