#include "kernels/builtin/kernel.h"

#include <string.h>

/* The first with that name that takes any of the dtypes. */
static const kv_kernel *find_kernel(const kv_kernel *const *tables, const char *name,
                                    unsigned dtypes) {
    for (; *tables; tables++)
        for (const kv_kernel *kernel = *tables; kernel->name; kernel++)
            if (kernel->dtypes & dtypes && kernel->name[0] == name[0] &&
                strcmp(kernel->name, name) == 0)
                return kernel;
    return NULL;
}

static const kv_kernel *choose_kernel(const kv_kernel_set *set, const char *name, kv_dtype dtype) {
    const kv_kernel *narrow =
        kv_lane_size(dtype) == 4 ? find_kernel(set->lanes32, name, 1U << dtype) : NULL;
    return narrow ? narrow : find_kernel(set->lanes64, name, 1U << dtype);
}

static bool find_param(const keval_call *call, const char *name, keval_param *param) {
    for (int i = 0; i < call->param_count; i++)
        if (strcmp(call->params[i].name, name) == 0) {
            *param = call->params[i];
            return true;
        }
    return false;
}

static bool find_params(kv_kernel_task *task) {
    const char *const *names = task->kernel->params;
    for (int i = 0; i < KV_KERNEL_PARAMS && names[i]; i++)
        if (!find_param(task->call, names[i], &task->params[i]))
            return false;
    return true;
}

keval_param kv_task_param(const kv_kernel_task *task, const char *name) {
    keval_param param = {0};
    find_param(task->call, name, &param);
    return param;
}

kv_dtype kv_choose_shared_lanes(const kv_kernel *kernel, const keval_call *call) {
    kv_dtype dtype = kv_tensor_dtype(call->inputs);
    for (int i = 1; i < call->input_count; i++) {
        kv_dtype own = kv_tensor_dtype(&call->inputs[i]);
        bool holds_indices = kernel->index_inputs >> i & 1;
        if (holds_indices ? own != KV_INT32 && own != KV_INT64 : !kv_share_lanes(dtype, own))
            return KV_NO_DTYPE;
    }
    for (int i = 0; i < call->output_count; i++)
        if (!kv_share_lanes(dtype, kv_tensor_dtype(&call->outputs[i])))
            return KV_NO_DTYPE;
    return dtype;
}

/* The set of the tensors' dtypes. */
static unsigned dtypes_of(const DLTensor *tensors, int count) {
    unsigned dtypes = 0;
    for (int i = 0; i < count; i++)
        dtypes |= 1U << kv_tensor_dtype(&tensors[i]);
    return dtypes;
}

static bool takes_counts(const kv_kernel *kernel, const keval_call *call) {
    int outputs = call->output_count;
    return call->input_count >= kernel->driver->min_inputs &&
           call->input_count <= kernel->driver->max_inputs && outputs >= 1 &&
           outputs <= KV_KERNEL_OUTPUTS && (outputs == 1 || kernel->outputs[outputs - 1]);
}

/* An op's kernels agree on its driver and outputs, so any of them can choose the dtype. */
bool kv_task_resolve(kv_kernel_task *task, const kv_kernel_set *set, const keval_call *call) {
    const kv_kernel *any = find_kernel(set->lanes64, call->op, ~0U);
    if (!any || !takes_counts(any, call))
        return false;
    kv_dtype dtype = any->driver->choose_dtype(any, call);
    const kv_kernel *kernel = choose_kernel(set, call->op, dtype);
    unsigned present =
        dtypes_of(call->inputs, call->input_count) | dtypes_of(call->outputs, call->output_count);
    if (!kernel || present >> KV_NO_DTYPE & 1)
        return false;
    *task =
        (kv_kernel_task){call, kernel, set, dtype, .output_dtype = kv_tensor_dtype(call->outputs)};
    task->on_halves =
        kernel->halves && (present == 1U << KV_FLOAT16 || present == 1U << KV_BFLOAT16);
    return find_params(task);
}

kv_kernel_task kv_task_cast_for(const kv_kernel_task *task, kv_dtype from) {
    return (kv_kernel_task){task->call, choose_kernel(task->set, "cast", from), task->set, from,
                            .output_dtype = task->dtype};
}
