#include "daemon/judge/run/uploaded.h"

#include "daemon/judge/run/call.h"
#include "daemon/judge/run/calls.h"

#include <string.h>

void kv_take_passed_checks(const kv_report *report, kv_result *result) {
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        if (report->passed >> check & 1 && result->checks[check] == KV_SKIPPED)
            result->checks[check] = KV_PASSED;
}

static void fail_as_reported(kv_trial *trial, const kv_report *report) {
    kv_finding finding = report->finding ? report->finding : KV_KERNEL_FAILED;
    kv_trial_fail(trial, kv_check_failed_by(finding), kv_finding_names[finding], "%s",
                  report->message[0] ? report->message : "its client reported a failure");
    if (finding == KV_NOT_REPEATABLE && trial->comparison.operands.spec->op->sampler &&
        trial->comparison.limits.tests & 1U << KV_CHECK_SEEDING)
        kv_trial_mark(trial, KV_CHECK_SEEDING, false);
}

/* False if the report stands in for an output. */
static bool take_report(kv_trial *trial, bool has_output, kv_report *report) {
    kv_job_files *files = trial->context->files;
    bool found = files && files->report && files->report(files, trial->probe, report);
    if (!found && !has_output && files && files->report)
        files->report(files, KV_NO_PROBE, report);
    trial->result->kernel_ns = report->kernel_ns;
    trial->result->device_ns = report->device_ns;
    memcpy(trial->result->device, report->device, sizeof report->device);
    if (report->verdict == KV_FAIL)
        fail_as_reported(trial, report);
    else if (report->verdict == KV_SKIP || report->verdict == KV_ERROR)
        kv_trial_end(trial, report->verdict,
                     report->message[0] ? report->message : "its client said so");
    else if (!has_output)
        kv_trial_end(trial, KV_ERROR, "no output was uploaded");
    return has_output && report->verdict <= KV_PASS;
}

/* Beside an output, a fault explains a failure but makes none, and a remark goes with a pass. */
static void weigh_finding(kv_trial *trial, const kv_report *report) {
    bool failed = kv_first_failed_check(trial->result) != KV_CHECK_END;
    kv_take_passed_checks(report, trial->result);
    if (report->finding == KV_FRAMEWORK_ONLY && !failed)
        kv_result_diagnose(trial->result, kv_finding_names[report->finding], "%s", report->message);
    else if (report->finding && report->finding != KV_FRAMEWORK_ONLY && failed)
        fail_as_reported(trial, report);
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

static void judge_samples(kv_trial *trial) {
    const kv_spec *spec = trial->comparison.operands.spec;
    const void *next = kv_trial_upload(trial, KV_TENSOR_NEXT_SEED);
    kv_battery *battery = kv_battery_new(spec, &trial->comparison.limits, trial->context->executor);
    if (kv_trial_judge_sample(trial, battery, false) && next) {
        trial->comparison.operands.tensors[spec->input_count].storage = (void *)next;
        kv_trial_judge_sample(trial, battery, true);
    }
    kv_battery_free(battery);
    if (trial->comparison.limits.tests == 1U << KV_CHECK_SEEDING && !next)
        kv_trial_end(trial, KV_SKIP, "the seeding test needs a second call, which an upload lacks");
}

void kv_trial_judge_upload(kv_trial *trial) {
    const kv_spec *spec = trial->comparison.operands.spec;
    kv_report report = {0};
    if (!take_report(trial, has_every_output(trial), &report) ||
        !kv_trial_reserve(trial, spec->input_count) || !kv_trial_load_inputs(trial))
        return;
    kv_trial_mark(trial, KV_CHECK_COMPLETED, true);
    trial->result->bytes_moved = kv_call_bytes(spec);
    take_uploaded_outputs(trial);
    if (spec->op->sampler)
        judge_samples(trial);
    else if (kv_trial_compare(trial, NULL, &trial->evidence.tally))
        kv_trial_judge_values(trial, &trial->evidence.tally);
    weigh_finding(trial, &report);
}
