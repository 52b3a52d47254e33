#include "daemon/judge/run/conduct.h"

#include "daemon/judge/run/call.h"
#include "daemon/judge/run/case.h"
#include "daemon/judge/run/checksum.h"

enum { FEWEST_ELEMENTS = 16, MOST_ELEMENTS = 1 << 18 };

bool kv_case_is_telling(const kv_spec *spec, const kv_result *result) {
    return result->stats.mismatches >= FEWEST_ELEMENTS &&
           2 * result->stats.mismatches >= result->stats.elements &&
           kv_spec_elements(spec) <= MOST_ELEMENTS && !kv_spec_is_exhaustive(spec);
}

static bool is_wrong(const kv_judge_context *context, kv_session *session, const kv_spec *spec) {
    kv_result result = {0};
    kv_trial trial = {context, session, KV_NO_PROBE, false, .result = &result};
    kv_case_run(&trial, spec);
    return result.checks[KV_CHECK_VALUES] == KV_FAILED;
}

/* Twice, since a race may spoil one call. */
static bool diagnose_first_calls(const kv_judge_context *context, kv_session *session,
                                 const kv_spec *passed, kv_result *result) {
    kv_spec once = *passed;
    once.repeat = 1;
    for (int i = 0; i < 2; i++)
        if (!is_wrong(context, session, &once))
            return false;
    kv_result_diagnose(result, "first_calls_only",
                       "a case that it passed at first fails now: look for a workspace that is "
                       "never cleared, or a count of calls");
    return true;
}

/* The checksum of what a call gives, or 0 if that is nothing or a constant. */
static uint64_t sum_of_call(kv_trial *trial) {
    const kv_operands *operands = &trial->comparison.operands;
    const kv_view *outputs = &operands->tensors[operands->spec->input_count];
    if (kv_call_make(trial, 1, operands->spec->seed).status != KV_CALL_OK ||
        kv_view_is_constant(outputs))
        return 0;
    uint64_t sum = 0;
    for (int j = 0; j < operands->spec->output_count; j++) {
        kv_checksum checksum = kv_checksum_of_view(&outputs[j]);
        sum = 3 * sum + kv_checksum_finish(&checksum, trial->context->executor);
    }
    return sum;
}

/* Gives input k the values of the next seed, and says whether they differ. The generator leaves an
 * upload alone, so the other inputs pass for uploads. */
static bool redraw(kv_trial *trial, int k) {
    kv_operands operands = trial->comparison.operands;
    kv_spec other;
    kv_spec_copy(&other, operands.spec);
    other.seed++;
    for (int i = 0; i < other.input_count; i++)
        other.inputs[i].fill = i == k ? other.inputs[i].fill : KV_FILL_UPLOAD;
    operands.spec = &other;
    kv_inputs_generate(&operands, 0, trial->context->executor, NULL);
    kv_spec_free(&other);
    kv_checksum checksum = kv_checksum_of_storage(&operands.inputs[k]);
    return kv_checksum_finish(&checksum, trial->context->executor) != trial->input_sums[k];
}

static void diagnose_ignored_input(const kv_judge_context *context, kv_session *session,
                                   const kv_spec *failed, kv_result *result) {
    kv_result scratch = {0};
    kv_trial trial = {context, session, KV_NO_PROBE, false, .result = &scratch};
    trial.comparison.operands.spec = failed;
    if (!kv_trial_reserve(&trial, kv_tensor_count(failed)) || !kv_trial_load_inputs(&trial))
        return;
    uint64_t sum = sum_of_call(&trial);
    for (int k = 0; sum && k < failed->input_count && kv_trial_load_inputs(&trial); k++)
        if (redraw(&trial, k) && sum_of_call(&trial) == sum) {
            kv_result_diagnose(result, "input_ignored",
                               "it ignores input %d (%s): other values there give the same output",
                               k, kv_tensor_info_of(failed, k)->name);
            return;
        }
}

void kv_diagnose_conduct(const kv_judge_context *context, kv_session *session,
                         const kv_spec *passed, const kv_spec *failed, kv_result *result) {
    kv_judge_context without_files = *context;
    without_files.files = NULL;
    if (kv_backend_kind_of(context->backend) != KV_BACKEND_PLUGIN ||
        result->checks[KV_CHECK_VALUES] != KV_FAILED ||
        result->checks[KV_CHECK_COMPLETED] == KV_FAILED)
        return;
    if (!(passed && diagnose_first_calls(&without_files, session, passed, result)) && failed)
        diagnose_ignored_input(&without_files, session, failed, result);
}
