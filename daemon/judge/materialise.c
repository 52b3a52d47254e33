/* Tensors for download: regenerated, not stored. */
#include "daemon/judge/run/trial.h"

#include "daemon/judge/validate.h"

#include <stdlib.h>
#include <string.h>

/* An input depends on the others only where it is kept from making a result undefined. */
static bool needs_input(const kv_spec *spec, int tensor, int k) {
    return tensor == KV_TENSOR_EXPECTED || k == tensor || spec->inputs[k].fill != KV_FILL_UPLOAD;
}

static bool build(kv_trial *trial, int tensor, void *storage, void **buffers, kv_error *error) {
    const kv_spec *spec = trial->comparison.operands.spec;
    for (int k = 0; k < spec->input_count; k++) {
        if (k != tensor && !(buffers[k] = calloc(kv_tensor_bytes(&spec->inputs[k]) + 1, 1)))
            return kv_fail(error, KV_UNAVAILABLE, "there is no memory for the job's inputs");
        trial->comparison.operands.inputs[k] =
            kv_tensor_view(&spec->inputs[k], k == tensor ? storage : buffers[k]);
    }
    if (!kv_trial_load_inputs(trial))
        return kv_fail(error, KV_CONFLICT, "%s", trial->reason);
    if (tensor != KV_TENSOR_EXPECTED)
        return true;
    memset(storage, 0, kv_tensor_bytes(&spec->output));
    trial->comparison.output = kv_tensor_view(&spec->output, storage);
    return kv_compare_write_expected(&trial->comparison, trial->context->executor) ||
           kv_fail(error, KV_UNAVAILABLE, "it was cancelled");
}

bool kv_tensor_materialise(const kv_spec *spec, int probe, int tensor,
                           const kv_judge_context *context, void *storage, kv_error *error) {
    kv_spec wanted = *spec; /* shares the spec's values */
    kv_trial trial = {.context = context, .probe = probe, .comparison.operands.spec = &wanted};
    const void *upload = kv_trial_upload(&trial, tensor);
    if (upload) {
        memcpy(
            storage, upload,
            kv_tensor_bytes(tensor == KV_TENSOR_EXPECTED ? &spec->output : &spec->inputs[tensor]));
        return true;
    }
    if (tensor == KV_TENSOR_EXPECTED && spec->op->input_count == 0)
        return kv_fail(error, KV_NOT_FOUND, "%s has no reference output", kv_spec_op_name(spec));
    kv_number one = kv_number_integer(1);
    for (int k = 0; k < spec->input_count; k++)
        if (!needs_input(spec, tensor, k) && !kv_trial_upload(&trial, k)) {
            wanted.inputs[k].fill = KV_FILL_VALUES;
            wanted.inputs[k].values = &one;
            wanted.inputs[k].value_count = 1;
        }
    void *buffers[KV_MAX_INPUTS] = {0};
    bool built = build(&trial, tensor, storage, buffers, error);
    for (int k = 0; k < KV_MAX_INPUTS; k++)
        free(buffers[k]);
    return built;
}
