#include "daemon/judge/run/trial.h"

#include "daemon/base/text.h"
#include "daemon/definition/reference.h"
#include "daemon/judge/explain/diagnose.h"
#include "daemon/judge/explain/quote_rows.h"
#include "daemon/judge/explain/regions.h"
#include "daemon/judge/explain/rejudge.h"
#include "daemon/judge/explain/single_change.h"
#include "daemon/judge/run/checksum.h"
#include "daemon/ops/blas.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "daemon/ops/limits.h"
#include "kernels/tensor/bits.h"

#include <stdlib.h>

bool kv_trial_end(kv_trial *trial, kv_verdict verdict, const char *reason) {
    trial->early_verdict = verdict;
    if (!trial->evidence.reason[0])
        kv_text_append(trial->evidence.reason, sizeof trial->evidence.reason, "%s", reason);
    return false;
}

bool kv_trial_continues(kv_trial *trial) {
    trial->cancelled |= trial->context->executor->is_cancelled(trial->context->executor);
    return !trial->cancelled || kv_trial_end(trial, KV_ERROR, "it was cancelled");
}

void kv_trial_mark(kv_trial *trial, kv_check check, bool passed) {
    if (trial->result->checks[check] != KV_FAILED)
        trial->result->checks[check] = passed ? KV_PASSED : KV_FAILED;
}

void kv_trial_fail(kv_trial *trial, kv_check check, const char *kind, const char *format, ...) {
    char detail[sizeof trial->evidence.reason] = "";
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(detail, sizeof detail, format, arguments);
    va_end(arguments);
    kv_trial_mark(trial, check, false);
    kv_result_diagnose(trial->result, kind, "%s", detail);
    if (!trial->evidence.reason[0])
        memcpy(trial->evidence.reason, detail, sizeof detail);
}

const void *kv_trial_upload(const kv_trial *trial, int tensor) {
    kv_job_files *files = trial->context->files;
    return files && files->upload ? files->upload(files, trial->probe, tensor) : NULL;
}

bool kv_trial_reserve(kv_trial *trial, int tensors) {
    kv_operands *operands = &trial->comparison.operands;
    const kv_tensor_spec *specs = operands->spec->tensors;
    uint64_t bytes[KV_MAX_TENSORS] = {0};
    kv_error error;
    for (int t = 0; t < tensors; t++)
        bytes[t] = kv_region_bytes(&specs[t]) + (trial->is_timed ? KV_ROOM_TO_MOVE : 0);
    if (!kv_session_reserve(trial->session, bytes, tensors, trial->regions, &error))
        return kv_trial_end(trial, KV_ERROR, error.detail);
    for (int t = 0; t < tensors; t++)
        operands->tensors[t] = kv_tensor_view(
            &specs[t], kv_region_place(trial->regions[t], &specs[t], KV_BETWEEN_CANARIES));
    return true;
}

static void generate_and_checksum(kv_trial *trial) {
    const kv_operands *operands = &trial->comparison.operands;
    kv_executor *executor = trial->context->executor;
    kv_checksum checksums[KV_MAX_INPUTS];
    kv_chunk_hook hooks[KV_MAX_INPUTS];
    for (int k = 0; k < operands->spec->input_count; k++) {
        checksums[k] = kv_checksum_of_storage(&operands->inputs[k]);
        hooks[k] = (kv_chunk_hook){kv_checksum_take, &checksums[k]};
    }
    kv_inputs_generate(operands, trial->comparison.base, executor, hooks);
    for (int k = 0; k < operands->spec->input_count; k++)
        trial->input_sums[k] = kv_checksum_finish(&checksums[k], executor);
}

bool kv_trial_load_inputs(kv_trial *trial) {
    const kv_operands *operands = &trial->comparison.operands;
    for (int k = 0; k < operands->spec->input_count; k++) {
        const kv_tensor_spec *input = &operands->spec->inputs[k];
        if (input->fill != KV_FILL_UPLOAD || kv_tensor_bytes(input) == 0)
            continue;
        const void *upload = kv_trial_upload(trial, k);
        if (!upload)
            return kv_trial_end(trial, KV_ERROR, "an input hasn't been uploaded");
        memcpy(operands->inputs[k].storage, upload, kv_tensor_bytes(input));
    }
    if (operands->tensors[operands->spec->input_count]
            .storage) /* there is a kernel to call, which could change them */
        generate_and_checksum(trial);
    else
        kv_inputs_generate(operands, trial->comparison.base, trial->context->executor, NULL);
    return kv_trial_continues(trial);
}

void kv_trial_select(kv_trial *trial, int output) {
    kv_comparison *comparison = &trial->comparison;
    const kv_spec *spec = comparison->operands.spec;
    bool may_have_golden = !spec->op->sampler && !comparison->whole;
    comparison->operands.output = output;
    comparison->operands.golden =
        may_have_golden ? kv_trial_upload(trial, KV_TENSOR_EXPECTED + output) : NULL;
    comparison->output = comparison->operands.tensors[spec->input_count + output];
    comparison->limits = kv_spec_limits(spec, output, &spec->tolerance);
    if (comparison->operands.golden && spec->op->steps) /* nothing is known of a golden's error */
        comparison->limits =
            kv_op_limits(kv_op_find("custom:"), 0, comparison->output.dtype, &spec->tolerance, 1);
    comparison->poison =
        trial->is_poisoned && !spec->outputs[output].in_place ? &trial->poisons[output] : NULL;
}

static const kv_reference *own_reference(const kv_trial *trial) {
    return kv_reference_for(trial->comparison.operands.spec->op, 0);
}

static bool has_every_golden(const kv_trial *trial) {
    for (int j = 0; j < trial->comparison.operands.spec->output_count; j++)
        if (trial->comparison.whole || !kv_trial_upload(trial, KV_TENSOR_EXPECTED + j))
            return false;
    return true;
}

bool kv_trial_prepare(kv_trial *trial) {
    kv_operands *operands = &trial->comparison.operands;
    const kv_reference *reference = own_reference(trial);
    kv_trial_select(trial, 0);
    if (has_every_golden(trial))
        return kv_trial_continues(trial);
    if (!reference)
        return kv_trial_end(trial, KV_ERROR, "no expected output was uploaded");
    if (operands->prepared && reference->reads_outputs &&
        reference->reads_outputs(operands->prepared))
        kv_trial_release(trial);
    if (reference->prepare && !operands->prepared)
        operands->prepared = reference->prepare(operands, trial->context->executor);
    return kv_trial_continues(trial) &&
           (operands->prepared || !reference->release ||
            kv_trial_end(trial, KV_ERROR,
                         kv_blas_is_sound() ? "there is no memory to work out the reference"
                                            : KV_UNSOUND_BLAS));
}

void kv_trial_release(kv_trial *trial) {
    void *prepared = trial->comparison.operands.prepared;
    if (prepared)
        (own_reference(trial)->release ? own_reference(trial)->release : free)(prepared);
    trial->comparison.operands.prepared = NULL;
}

static bool meets_limits(const kv_trial *trial, const kv_tally *tally) {
    return kv_tally_shortfall(tally, &trial->comparison.limits) == KV_MEETS_LIMITS;
}

bool kv_trial_compare(kv_trial *trial, const kv_chunk_hook *hook, kv_tally *tally) {
    int shown = 0;
    bool failed = false;
    if (!kv_trial_prepare(trial))
        return false;
    for (int j = 0; j < trial->comparison.operands.spec->output_count; j++) {
        kv_tally own = {0};
        kv_trial_select(trial, j);
        if (!kv_compare(&trial->comparison, trial->context->executor, j ? NULL : hook, &own))
            return kv_trial_continues(trial);
        if (trial->result->checks[KV_CHECK_VALUES] != KV_FAILED)
            trial->result->outputs[j] =
                (kv_output_stats){own.stats.elements, own.stats.mismatches, own.stats.max_ulp,
                                  own.stats.limit_used, own.stats.pool};
        if (j > 0 && (failed || meets_limits(trial, &own)))
            continue;
        failed = !meets_limits(trial, &own);
        shown = j;
        *tally = own;
    }
    kv_trial_select(trial, shown);
    return true;
}

static void diagnose_by_steps(kv_trial *trial) {
    kv_result *result = trial->result;
    result->was_searched = !trial->spares_search && result->diagnosis_count == 0;
    if (result->was_searched)
        kv_diagnose_single_change(&trial->comparison, trial->context->executor, result);
    kv_diagnose_region(&trial->comparison, result);
}

/* Remembers a right output, and looks for a wrong one among those. */
static bool is_replayed(kv_trial *trial, bool meets) {
    if (!trial->earlier)
        return false;
    kv_checksum checksum = kv_checksum_of_view(&trial->comparison.output);
    uint64_t sum = kv_checksum_finish(&checksum, trial->context->executor);
    if (meets)
        kv_right_outputs_add(trial->earlier, sum);
    return !meets && kv_diagnose_cached(&trial->comparison, trial->earlier, sum, trial->result);
}

bool kv_trial_judge_values(kv_trial *trial, kv_tally *tally) {
    const kv_comparison *comparison = &trial->comparison;
    kv_executor *executor = trial->context->executor;
    kv_result *result = trial->result;
    kv_compare_confirm(comparison, tally);
    bool meets = meets_limits(trial, tally);
    result->shown_output = comparison->operands.output;
    result->limits = comparison->limits;
    if (!meets && trial->explains && result->compute_needed != KV_COMPUTE_END)
        result->compute_needed =
            (kv_compute)kv_max(result->compute_needed, kv_compute_needed(comparison, executor));
    /* A sweep's slabs are judged together, at its end. */
    if (comparison->whole)
        return meets;
    kv_trial_mark(trial, KV_CHECK_VALUES, meets);
    if (is_replayed(trial, meets) || meets || !trial->explains)
        return meets;
    kv_diagnose_output(comparison, tally, executor, result);
    if (comparison->operands.spec->op->steps && !comparison->operands.golden)
        diagnose_by_steps(trial);
    if (comparison->operands.spec->op->rows && tally->stats.mismatches)
        kv_quote_rows(&comparison->operands, tally->worst[0].index.extents[0],
                      trial->evidence.worst_rows, sizeof trial->evidence.worst_rows);
    return false;
}

bool kv_trial_judge_sample(kv_trial *trial, kv_battery *battery, bool next_seed) {
    kv_error error;
    kv_trial_select(trial, 0);
    const kv_view *sample = &trial->comparison.output;
    trial->result->stats.elements = kv_shape_elements(&sample->layout.shape);
    if (!next_seed && trial->comparison.poison && kv_dtypes[sample->dtype].is_float)
        kv_diagnose_unwritten_sample(&trial->comparison, trial->result);
    if ((next_seed ? kv_battery_judge_next_seed : kv_battery_judge)(battery, sample, trial->result,
                                                                    &error))
        return true;
    return kv_trial_continues(trial) && kv_trial_end(trial, KV_ERROR, error.detail);
}
