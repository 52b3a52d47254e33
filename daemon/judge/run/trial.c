#include "daemon/judge/run/trial.h"

#include "daemon/base/text.h"
#include "daemon/judge/explain/diagnose.h"
#include "daemon/judge/explain/quote_rows.h"
#include "daemon/judge/explain/rejudge.h"
#include "daemon/judge/inputs/generate.h"
#include "daemon/judge/run/call.h"
#include "daemon/judge/run/checksum.h"
#include "daemon/judge/sampler/battery.h"
#include "daemon/judge/validate.h"
#include "kernels/tensor/bits.h"

/* Tallies, a screen table, and each region's last page. */
enum { WORKING_BYTES = 1 << 20 };

bool kv_trial_end(kv_trial *trial, kv_verdict verdict, const char *reason) {
    trial->early_verdict = verdict;
    if (!trial->reason[0])
        kv_text_append(trial->reason, sizeof trial->reason, "%s", reason);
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
    char detail[sizeof trial->reason] = "";
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(detail, sizeof detail, format, arguments);
    va_end(arguments);
    kv_trial_mark(trial, check, false);
    kv_result_diagnose(trial->result, kind, "%s", detail);
    if (!trial->reason[0])
        memcpy(trial->reason, detail, sizeof detail);
}

const void *kv_trial_upload(const kv_trial *trial, int tensor) {
    kv_job_files *files = trial->context->files;
    return files && files->upload ? files->upload(files, trial->probe, tensor) : NULL;
}

bool kv_trial_reserve(kv_trial *trial, bool with_output) {
    const kv_spec *spec = trial->comparison.operands.spec;
    uint64_t bytes[KV_MAX_INPUTS + 1];
    kv_error error;
    for (int k = 0; k < spec->input_count; k++)
        bytes[k] = kv_region_bytes(&spec->inputs[k]);
    bytes[spec->input_count] = kv_region_bytes(&spec->output);
    if (!kv_session_reserve(trial->session, bytes, spec->input_count + with_output, trial->regions,
                            &error))
        return kv_trial_end(trial, KV_ERROR, error.detail);
    for (int k = 0; k < spec->input_count; k++)
        trial->comparison.operands.inputs[k] =
            kv_tensor_view(&spec->inputs[k], kv_region_place(trial->regions[k], &spec->inputs[k],
                                                             KV_BETWEEN_CANARIES));
    if (with_output)
        trial->comparison.output =
            kv_tensor_view(&spec->output, kv_region_place(trial->regions[spec->input_count],
                                                          &spec->output, KV_BETWEEN_CANARIES));
    return true;
}

static void generate_and_checksum(kv_trial *trial) {
    const kv_operands *operands = &trial->comparison.operands;
    kv_executor *executor = trial->context->executor;
    kv_checksum checksums[KV_MAX_INPUTS];
    kv_rider riders[KV_MAX_INPUTS];
    for (int k = 0; k < operands->spec->input_count; k++) {
        checksums[k] = kv_checksum_of_storage(&operands->inputs[k]);
        riders[k] = (kv_rider){kv_checksum_take, &checksums[k]};
    }
    kv_inputs_generate(operands, trial->comparison.base, executor, riders);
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
    if (trial->comparison.output.storage) /* there is a kernel to call, which could change them */
        generate_and_checksum(trial);
    else
        kv_inputs_generate(operands, trial->comparison.base, trial->context->executor, NULL);
    return kv_trial_continues(trial);
}

void kv_trial_judge_values(kv_trial *trial, kv_tally *tally) {
    kv_compare_confirm(&trial->comparison, tally);
    bool meets = kv_tally_shortfall(tally, &trial->comparison.limits) == KV_MEETS_LIMITS;
    kv_compute *needed = &trial->result->compute_needed;
    if (!meets && trial->explains && *needed != KV_COMPUTE_END)
        *needed = (kv_compute)kv_max(
            *needed, kv_compute_needed(&trial->comparison, trial->context->executor));
    /* A sweep's slabs are judged together, at its end. */
    if (trial->comparison.whole)
        return;
    kv_trial_mark(trial, KV_CHECK_VALUES, meets);
    if (meets || !trial->explains)
        return;
    kv_diagnose_output(&trial->comparison, tally, trial->context->executor, trial->result);
    if (trial->comparison.operands.spec->op->rows && tally->stats.mismatches)
        kv_quote_rows(&trial->comparison.operands, tally->worst[0].index.extents[0],
                      trial->worst_rows, sizeof trial->worst_rows);
}

bool kv_trial_judge_sample(kv_trial *trial, kv_battery *battery, bool next_seed) {
    kv_error error;
    const kv_view *sample = &trial->comparison.output;
    trial->result->stats.elements = kv_shape_elements(&sample->layout.shape);
    if (!next_seed && trial->comparison.poison && kv_dtypes[sample->dtype].is_float)
        kv_diagnose_unwritten_sample(&trial->comparison, trial->result);
    if ((next_seed ? kv_battery_judge_next_seed : kv_battery_judge)(battery, sample, trial->result,
                                                                    &error))
        return true;
    return kv_trial_continues(trial) && kv_trial_end(trial, KV_ERROR, error.detail);
}

/* False if the report stands in for an output. */
static bool take_report(kv_trial *trial, bool has_output) {
    kv_job_files *files = trial->context->files;
    kv_report report = {0};
    bool found = files && files->report && files->report(files, trial->probe, &report);
    if (!found && !has_output && files && files->report)
        files->report(files, KV_NO_PROBE, &report);
    trial->result->kernel_ns = report.kernel_ns;
    trial->result->device_ns = report.device_ns;
    memcpy(trial->result->device, report.device, sizeof report.device);
    if (report.verdict == KV_FAIL)
        kv_trial_fail(trial, KV_CHECK_COMPLETED, "kernel_failed", "%s",
                      report.message[0] ? report.message : "its client reported a failure");
    else if (report.verdict == KV_SKIP || report.verdict == KV_ERROR)
        kv_trial_end(trial, report.verdict,
                     report.message[0] ? report.message : "its client said so");
    else if (!has_output)
        kv_trial_end(trial, KV_ERROR, "no output was uploaded");
    return has_output && report.verdict <= KV_PASS;
}

static void judge_upload(kv_trial *trial) {
    const kv_spec *spec = trial->comparison.operands.spec;
    const void *output = kv_trial_upload(trial, KV_TENSOR_OUTPUT);
    if (!take_report(trial, output != NULL) || !kv_trial_reserve(trial, false) ||
        !kv_trial_load_inputs(trial))
        return;
    if (spec->op->kind == KV_CUSTOM && !trial->comparison.golden) {
        kv_trial_end(trial, KV_ERROR, "no expected output was uploaded");
        return;
    }
    trial->comparison.output = kv_tensor_view(&spec->output, (void *)output);
    kv_trial_mark(trial, KV_CHECK_COMPLETED, true);
    trial->result->bytes_moved = kv_call_bytes(spec);
    bool has_padding = spec->output.layout.storage > kv_shape_elements(&spec->output.shape);
    if (has_padding && !spec->output.ignore_padding && kv_check_uploaded_padding(trial))
        kv_trial_mark(trial, KV_CHECK_BOUNDS, true);
    if (!spec->op->sampler) {
        if (kv_compare(&trial->comparison, trial->context->executor, NULL, &trial->tally))
            kv_trial_judge_values(trial, &trial->tally);
        return;
    }
    kv_battery *battery = kv_battery_new(spec, &trial->comparison.limits, trial->context->executor);
    kv_trial_judge_sample(trial, battery, false);
    kv_battery_free(battery);
    if (trial->comparison.limits.tests == 1U << KV_CHECK_SEEDING)
        kv_trial_end(trial, KV_SKIP, "the seeding test needs a second call, which an upload lacks");
}

static bool is_streamed(const kv_spec *spec) {
    return kv_spec_is_exhaustive(spec) && spec->output.layout.storage > KV_SLAB && !spec->keep &&
           !kv_is_external(spec->backend);
}

/* Shares the spec's values. */
static kv_spec slab_of(const kv_spec *spec) {
    kv_spec slab = *spec;
    slab.output.shape = (kv_shape){1, {KV_SLAB}};
    slab.output.layout = kv_layout_contiguous(&slab.output.shape);
    for (int k = 0; k < kv_spec_tensor_inputs(spec); k++) {
        slab.inputs[k].shape = slab.output.shape;
        slab.inputs[k].layout = slab.output.layout;
    }
    return slab;
}

static void stream_slabs(kv_trial *trial, const kv_spec *spec) {
    kv_spec slab = slab_of(spec);
    kv_comparison *comparison = &trial->comparison;
    kv_executor *executor = trial->context->executor;
    comparison->operands.spec = &slab;
    comparison->whole = spec->output.layout.storage;
    bool going = kv_trial_reserve(trial, true);
    for (; going && comparison->base < comparison->whole && kv_trial_load_inputs(trial);
         comparison->base += KV_SLAB) {
        kv_trial_call_kernel(trial);
        going = !trial->reason[0] && !trial->early_verdict;
        if (trial->probe == KV_NO_PROBE)
            executor->report_progress(executor, (double)(comparison->base + KV_SLAB) /
                                                    (double)comparison->whole);
    }
    comparison->operands.spec = spec;
    bool meets = kv_tally_shortfall(&trial->tally, &comparison->limits) == KV_MEETS_LIMITS;
    if (!meets || trial->tally.stats.elements == comparison->whole)
        kv_trial_mark(trial, KV_CHECK_VALUES, meets);
    if (!meets)
        kv_diagnose_tally(comparison, &trial->tally, trial->result);
}

static void begin_checks(const kv_spec *spec, kv_outcome *checks) {
    for (kv_check check = 0; check < KV_CHECK_END; check++) {
        bool is_sampler_test = KV_SAMPLER_TESTS & 1U << check;
        bool applies = spec->op->sampler ? check != KV_CHECK_VALUES : !is_sampler_test;
        checks[check] = applies ? KV_SKIPPED : KV_ABSENT;
    }
}

static kv_verdict reach_verdict(const kv_trial *trial) {
    if (trial->cancelled)
        return KV_NO_VERDICT;
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        if (trial->result->checks[check] == KV_FAILED)
            return KV_FAIL;
    return trial->early_verdict ? trial->early_verdict : KV_PASS;
}

void kv_trial_run(kv_trial *trial, const kv_spec *spec) {
    kv_result *result = trial->result;
    trial->comparison.operands.spec = spec;
    result->limits = trial->comparison.limits = kv_spec_limits(spec, &spec->tolerance);
    begin_checks(spec, result->checks);
    if (!spec->op->sampler && !is_streamed(spec))
        trial->comparison.golden = kv_trial_upload(trial, KV_TENSOR_EXPECTED);

    if (kv_backend_kind_of(trial->context->backend) == KV_BACKEND_EXTERNAL)
        judge_upload(trial);
    else if (is_streamed(spec))
        stream_slabs(trial, spec);
    else if (kv_trial_reserve(trial, true) && kv_trial_load_inputs(trial))
        kv_trial_call_kernel(trial);

    if (!spec->op->sampler)
        kv_tally_report(&trial->tally, &spec->output.shape, result);
    if (result->checks[KV_CHECK_VALUES] == KV_PASSED &&
        kv_tally_is_vacuous(&trial->tally, &result->limits))
        kv_result_diagnose(result, "vacuous_tolerance",
                           "the tolerance is vacuous: an output of all zeros would have passed");
    kv_trial_continues(trial);
    result->verdict = reach_verdict(trial);
}

uint64_t kv_trial_footprint(const kv_spec *spec) {
    kv_spec held = is_streamed(spec) ? slab_of(spec) : *spec;
    uint64_t bytes = WORKING_BYTES + kv_region_bytes(&held.output);
    for (int k = 0; k < held.input_count; k++)
        bytes += kv_region_bytes(&held.inputs[k]);
    return bytes + (spec->op->sampler ? kv_battery_footprint(spec) : 0);
}
