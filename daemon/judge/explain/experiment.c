/* Causes found by calling the kernel again. */
#include "daemon/judge/explain/diagnose.h"

#include "daemon/judge/validate.h"

#include <math.h>
#include <string.h>

/* Whole vectors of any width, with no tail. */
enum { BODY_LENGTH = 1024 };

static bool build_case(const kv_spec *original, const kv_worst *element, int64_t length,
                       kv_spec *spec) {
    kv_error error;
    *spec = *original;
    memset(spec->inputs, 0, sizeof spec->inputs);
    spec->output = (kv_tensor_spec){.dtype = original->output.dtype};
    spec->input_class = KV_CLASS_NONE;
    spec->scalar_drawn = spec->keep = false;
    spec->input_count = spec->shape_count = kv_spec_tensor_inputs(original);
    for (int k = 0; k < spec->input_count; k++) {
        spec->inputs[k].shape = (kv_shape){original->inputs[k].shape.rank > 0, {length}};
        /* JSON has one NaN, and the case must replay from there. */
        kv_number value = isnan(element->inputs[k].real) ? kv_number_real(NAN) : element->inputs[k];
        kv_fill_values(&spec->inputs[k], &value, 1);
    }
    return kv_spec_validate(spec, &error);
}

static kv_outcome try_length(const kv_trial *trial, int64_t length, kv_spec *spec) {
    kv_judge_context context = *trial->context;
    context.files = NULL;
    kv_result result = {0};
    kv_trial attempt = {&context, trial->session, KV_NO_PROBE, false, .result = &result};
    if (build_case(trial->comparison.operands.spec, &trial->result->worst[0], length, spec))
        kv_trial_run(&attempt, spec);
    kv_outcome values = result.checks[KV_CHECK_VALUES];
    kv_result_free(&result);
    return values;
}

static bool is_worth_trying(const kv_trial *trial) {
    const kv_result *result = trial->result;
    return trial->comparison.operands.spec->op->elementwise && !trial->comparison.golden &&
           kv_backend_kind_of(trial->context->backend) != KV_BACKEND_EXTERNAL &&
           !trial->reason[0] && result->checks[KV_CHECK_VALUES] == KV_FAILED &&
           result->stats.mismatches > 0 && !trial->tally.signs[KV_SIGN_POISON];
}

bool kv_diagnose_by_experiment(const kv_trial *trial, kv_spec *smallest) {
    if (!is_worth_trying(trial))
        return false;
    kv_spec long_case;
    kv_outcome in_body = try_length(trial, BODY_LENGTH, &long_case),
               alone = try_length(trial, 1, smallest);
    kv_spec_free(&long_case);
    if (alone == KV_PASSED && in_body == KV_FAILED)
        kv_result_diagnose(
            trial->result, "vector_body_only",
            "only the vector body is wrong: the same inputs pass alone, and fail among %d",
            BODY_LENGTH);
    if (alone == KV_FAILED && in_body == KV_PASSED)
        kv_result_diagnose(
            trial->result, "tail_only",
            "only the scalar tail is wrong: the same inputs fail alone, and pass among %d",
            BODY_LENGTH);
    if (alone != KV_FAILED)
        kv_spec_free(smallest);
    return alone == KV_FAILED;
}
