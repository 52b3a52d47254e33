#include "daemon/judge/run/case.h"

#include "daemon/base/text.h"
#include "daemon/definition/reference.h"
#include "daemon/judge/explain/diagnose.h"
#include "daemon/judge/run/call.h"
#include "daemon/judge/run/calls.h"
#include "daemon/ops/limits.h"
#include "kernels/tensor/bits.h"

/* Tallies, a screen table, and each region's last page. */
enum { WORKING_BYTES = 1 << 20 };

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

static bool has_every_output(const kv_trial *trial) {
    for (int j = 0; j < trial->comparison.operands.spec->output_count; j++)
        if (!kv_trial_upload(trial, KV_TENSOR_OUTPUT + j))
            return false;
    return true;
}

static void take_uploaded_outputs(kv_trial *trial) {
    const kv_spec *spec = trial->comparison.operands.spec;
    for (int j = 0; j < spec->output_count; j++) {
        const kv_tensor_spec *output = &spec->outputs[j];
        trial->comparison.operands.tensors[spec->input_count + j] =
            kv_tensor_view(output, (void *)kv_trial_upload(trial, KV_TENSOR_OUTPUT + j));
        kv_trial_select(trial, j);
        /* In place, the padding is the input's own. */
        bool has_padding = output->layout.storage > kv_shape_elements(&output->shape);
        if (has_padding && !output->ignore_padding && !output->in_place &&
            kv_check_uploaded_padding(trial))
            kv_trial_mark(trial, KV_CHECK_BOUNDS, true);
    }
}

static void judge_upload(kv_trial *trial) {
    const kv_spec *spec = trial->comparison.operands.spec;
    if (!take_report(trial, has_every_output(trial)) ||
        !kv_trial_reserve(trial, spec->input_count) || !kv_trial_load_inputs(trial))
        return;
    kv_trial_mark(trial, KV_CHECK_COMPLETED, true);
    trial->result->bytes_moved = kv_call_bytes(spec);
    take_uploaded_outputs(trial);
    if (!spec->op->sampler) {
        if (kv_trial_compare(trial, NULL, &trial->evidence.tally))
            kv_trial_judge_values(trial, &trial->evidence.tally);
        return;
    }
    kv_battery *battery = kv_battery_new(spec, &trial->comparison.limits, trial->context->executor);
    kv_trial_judge_sample(trial, battery, false);
    kv_battery_free(battery);
    if (trial->comparison.limits.tests == 1U << KV_CHECK_SEEDING)
        kv_trial_end(trial, KV_SKIP, "the seeding test needs a second call, which an upload lacks");
}

static bool is_streamed(const kv_spec *spec) {
    return kv_spec_is_exhaustive(spec) && spec->outputs->layout.storage > KV_SLAB && !spec->keep &&
           !kv_is_external(spec->backend);
}

/* For the caller to free. */
static kv_spec slab_of(const kv_spec *spec) {
    kv_spec slab;
    kv_spec_copy(&slab, spec);
    for (kv_tensor_spec *tensor = slab.tensors; tensor < slab.outputs + slab.output_count; tensor++)
        if (tensor->shape.rank > 0) {
            tensor->shape.extents[0] = KV_SLAB;
            tensor->layout = kv_layout_contiguous(&tensor->shape);
        }
    return slab;
}

static void stream_slabs(kv_trial *trial, const kv_spec *spec) {
    kv_spec slab = slab_of(spec);
    kv_comparison *comparison = &trial->comparison;
    kv_executor *executor = trial->context->executor;
    comparison->operands.spec = &slab;
    comparison->whole = spec->outputs->layout.storage;
    bool going = kv_trial_reserve(trial, kv_tensor_count(spec));
    for (; going && comparison->base < comparison->whole && kv_trial_load_inputs(trial);
         comparison->base += KV_SLAB) {
        kv_trial_call_kernel(trial);
        going = !trial->evidence.reason[0] && !trial->early_verdict;
        if (trial->probe == KV_NO_PROBE)
            executor->report_progress(executor, (double)(comparison->base + KV_SLAB) /
                                                    (double)comparison->whole);
    }
    comparison->operands.spec = spec;
    kv_spec_free(&slab);
    bool meets = kv_tally_shortfall(&trial->evidence.tally, &comparison->limits) == KV_MEETS_LIMITS;
    if (!meets || trial->evidence.tally.stats.elements == comparison->whole)
        kv_trial_mark(trial, KV_CHECK_VALUES, meets);
    if (!meets)
        kv_diagnose_tally(comparison, &trial->evidence.tally, trial->result);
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
    if (kv_first_failed_check(trial->result) != KV_CHECK_END)
        return KV_FAIL;
    return trial->early_verdict ? trial->early_verdict : KV_PASS;
}

void kv_case_run(kv_trial *trial, const kv_spec *spec) {
    kv_result *result = trial->result;
    trial->comparison.operands.spec = spec;
    result->limits = trial->comparison.limits = kv_spec_limits(spec, 0, &spec->tolerance);
    begin_checks(spec, result->checks);

    if (kv_backend_kind_of(trial->context->backend) == KV_BACKEND_EXTERNAL)
        judge_upload(trial);
    else if (is_streamed(spec))
        stream_slabs(trial, spec);
    else if (kv_trial_reserve(trial, kv_tensor_count(spec)) && kv_trial_load_inputs(trial))
        kv_trial_call_kernel(trial);

    kv_trial_release(trial);
    if (!spec->op->sampler)
        kv_tally_report(&trial->evidence.tally, &spec->outputs[result->shown_output].shape, result);
    if (result->checks[KV_CHECK_VALUES] == KV_PASSED &&
        kv_tally_is_vacuous(&trial->evidence.tally, &result->limits))
        kv_result_diagnose(result, "vacuous_tolerance",
                           "the tolerance is vacuous: an output of all zeros would have passed");
    else if (result->checks[KV_CHECK_VALUES] == KV_PASSED && spec->op->steps &&
             result->stats.undefined > 0 && result->stats.undefined == result->stats.elements)
        kv_result_diagnose(result, "vacuous_tolerance",
                           "the definition overflows or leaves its domain on these inputs, so any "
                           "output would have passed");
    kv_trial_continues(trial);
    result->verdict = reach_verdict(trial);
}

uint64_t kv_case_footprint(const kv_spec *spec) {
    uint64_t bytes = WORKING_BYTES + (spec->op->sampler ? kv_battery_footprint(spec) : 0);
    const kv_reference *reference = kv_reference_for(spec->op, 0);
    kv_spec slab = is_streamed(spec) ? slab_of(spec) : (kv_spec){0};
    for (int t = 0; t < kv_tensor_count(spec); t++)
        bytes += kv_region_bytes(&(slab.tensors ? slab.tensors : spec->tensors)[t]);
    kv_spec_free(&slab);
    return bytes + (reference && reference->working_bytes ? reference->working_bytes(spec) : 0);
}
