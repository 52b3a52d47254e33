/* Tensors for download: regenerated, not stored. */
#include "daemon/definition/reference.h"
#include "daemon/judge/judge.h"
#include "daemon/judge/run/trial.h"

#include <stdlib.h>
#include <string.h>

static bool build(kv_trial *trial, int tensor, void *storage, kv_error *error) {
    kv_operands *operands = &trial->comparison.operands;
    const kv_spec *spec = operands->spec;
    for (int k = 0; k < spec->input_count; k++) {
        void *buffer = k == tensor ? storage : calloc(kv_tensor_bytes(&spec->inputs[k]) + 1, 1);
        operands->inputs[k] = kv_tensor_view(&spec->inputs[k], buffer);
        if (!buffer)
            return kv_fail(error, KV_UNAVAILABLE, "there is no memory for the job's inputs");
    }
    bool is_input = tensor < KV_TENSOR_EXPECTED;
    if (!kv_trial_load_inputs(trial) || !(is_input || kv_trial_prepare(trial)))
        return kv_fail(error, KV_CONFLICT, "%s", trial->evidence.reason);
    if (is_input)
        return true;
    kv_trial_select(trial, tensor - KV_TENSOR_EXPECTED);
    memset(storage, 0, kv_tensor_bytes(kv_wanted_output(operands)));
    trial->comparison.output = kv_tensor_view(kv_wanted_output(operands), storage);
    return kv_compare_write_expected(&trial->comparison, trial->context->executor) ||
           kv_fail(error, KV_UNAVAILABLE, "it was cancelled");
}

bool kv_tensor_needs_inputs(const kv_spec *spec, int tensor) {
    return tensor < KV_TENSOR_EXPECTED ? kv_may_repair(spec, tensor) : tensor < KV_TENSOR_OUTPUT;
}

static bool build_alone(const kv_spec *spec, int k, kv_executor *executor, void *storage,
                        kv_error *error) {
    kv_operands operands = {.spec = spec};
    operands.inputs[k] = kv_tensor_view(&spec->inputs[k], storage);
    if (spec->inputs[k].fill == KV_FILL_UPLOAD)
        return kv_tensor_bytes(&spec->inputs[k]) == 0 ||
               kv_fail(error, KV_CONFLICT, "an input hasn't been uploaded");
    return kv_input_generate(&operands, k, executor) ||
           kv_fail(error, KV_UNAVAILABLE, "it was cancelled");
}

bool kv_tensor_materialise(const kv_spec *spec, int probe, int tensor,
                           const kv_judge_context *context, void *storage, kv_error *error) {
    kv_spec wanted;
    kv_trial trial = {.context = context, .probe = probe, .comparison.operands.spec = &wanted};
    const void *upload = kv_trial_upload(&trial, tensor);
    if (upload) {
        memcpy(storage, upload, kv_tensor_bytes(kv_tensor_of(spec, tensor)));
        return true;
    }
    if (tensor >= KV_TENSOR_EXPECTED && !kv_reference_for(spec->op, 0))
        return kv_fail(error, KV_NOT_FOUND, "%s has no reference output", kv_spec_op_name(spec));
    if (!kv_tensor_needs_inputs(spec, tensor))
        return build_alone(spec, tensor, context->executor, storage, error);
    /* An input that is still to be uploaded can't have made another's result undefined. */
    kv_number one = kv_number_integer(1);
    kv_spec_copy(&wanted, spec);
    for (int k = 0; tensor < KV_TENSOR_EXPECTED && k < spec->input_count; k++)
        if (k != tensor && spec->inputs[k].fill == KV_FILL_UPLOAD && !kv_trial_upload(&trial, k))
            kv_fill_values(&wanted.inputs[k], &one, 1);
    bool built = build(&trial, tensor, storage, error);
    kv_trial_release(&trial);
    for (int k = 0; k < spec->input_count; k++)
        if (k != tensor)
            free(trial.comparison.operands.inputs[k].storage);
    kv_spec_free(&wanted);
    return built;
}

bool kv_inputs_materialise(const kv_spec *spec, int probe, const kv_judge_context *context,
                           void *const *storages, kv_error *error) {
    kv_trial trial = {.context = context, .probe = probe, .comparison.operands.spec = spec};
    for (int k = 0; k < spec->input_count; k++)
        trial.comparison.operands.inputs[k] = kv_tensor_view(&spec->inputs[k], storages[k]);
    return kv_trial_load_inputs(&trial) || kv_fail(error, KV_CONFLICT, "%s", trial.evidence.reason);
}
