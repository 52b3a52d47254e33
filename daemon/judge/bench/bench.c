#include "daemon/judge/bench/bench.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/judge/bench/estimate.h"
#include "daemon/judge/run/calls.h"
#include "daemon/judge/run/case.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void refuse(const kv_spec *job, const char *reason, kv_result *result) {
    result->verdict = KV_ERROR;
    kv_summary_begin(job, result);
    kv_summary_add(result, "right, but not timed: %s", reason);
}

static void blame_kernel(const kv_spec *job, kv_contender *kernel, kv_result *result) {
    char device[sizeof result->device];
    memcpy(device, result->device, sizeof device);
    *result = kernel->result;
    memcpy(result->device, device, sizeof device);
    kv_summarise_case(job, &kernel->trial.evidence, result);
    if (result->verdict != KV_FAIL)
        return;
    kv_result_diagnose(result, "wrong_when_timed",
                       "it passed its untimed calls, but not a timed one, whose seed was %" PRIu64,
                       kernel->spec.seed);
    kv_summary_add(result, "; it passed its untimed calls, but not a timed one");
}

static void blame_baseline(const kv_spec *job, kv_contender *baseline, kv_result *result) {
    kv_summarise_case(job, &baseline->trial.evidence, &baseline->result);
    refuse(job, "on its baseline, ", result);
    kv_summary_add(result, "%s, %s", job->baseline, kv_summary_body(&baseline->result));
    if (baseline->trial.cancelled)
        result->verdict = KV_NO_VERDICT;
}

/* `pair` has room for a baseline. A backend has one session at a time, so the two may share it. */
static void time_calls(const kv_spec *job, kv_contender *pair, kv_result *result) {
    kv_contender *kernel = pair, *baseline = *job->baseline ? pair + 1 : NULL;
    bool has_own_session = baseline && kernel->context.baseline != kernel->context.backend;
    if (baseline) {
        baseline->context = kernel->context;
        baseline->context.backend = kernel->context.baseline;
        baseline->session =
            has_own_session ? kv_session_open(baseline->context.backend, baseline->context.executor)
                            : kernel->session;
    }
    kv_contender *troubled = kv_rounds_run(job, kernel, baseline);
    if (has_own_session)
        kv_session_close(baseline->session, NULL);
    if (!troubled)
        kv_timing_report(job, &kernel->times, &pair[1].times, kernel->judged, result);
    else if (troubled == kernel)
        blame_kernel(job, kernel, result);
    else
        blame_baseline(job, troubled, result);
}

/* A timed call's output is uploaded as that of the probe with its number. */
static bool judge_uploaded_calls(const kv_spec *job, kv_contender *kernel, int calls) {
    for (int call = 0; call < calls; call++) {
        kernel->trial = (kv_trial){&kernel->context, kernel->session,           call, true,
                                   &kernel->result,  .earlier = kernel->earlier};
        if (!kv_trial_upload(&kernel->trial, KV_TENSOR_OUTPUT))
            continue;
        kernel->spec = kv_timed_case(job, call);
        kernel->result = (kv_result){0};
        kv_case_run(&kernel->trial, &kernel->spec);
        kernel->judged++;
        if (kernel->result.verdict != KV_PASS)
            return false;
    }
    return true;
}

static void take_times(const kv_spec *job, kv_contender *kernel, kv_result *result) {
    kv_job_files *files = kernel->context.files;
    kv_report report = {0};
    if (!files->report(files, KV_NO_PROBE, &report) || !report.times.count)
        refuse(job, "its client reported no times", result);
    else if (!*job->baseline != !report.baseline_times.count)
        refuse(job, "a job's baseline and its report's baseline_times go together", result);
    else if (!judge_uploaded_calls(job, kernel, report.times.count))
        blame_kernel(job, kernel, result);
    else if (!kernel->judged)
        refuse(job, "its client uploaded no timed call's output", result);
    else
        kv_timing_report(job, &report.times, &report.baseline_times, kernel->judged, result);
}

void kv_bench_run(const kv_spec *job, const kv_trial *untimed) {
    kv_result *result = untimed->result;
    result->kernel_ns = result->device_ns = 0;
    if (result->verdict != KV_PASS)
        return;
    kv_contender *pair = kv_allocate(2, sizeof *pair);
    pair->context = *untimed->context;
    pair->session = untimed->session;
    pair->earlier = untimed->earlier;
    (kv_is_external(job->backend) ? take_times : time_calls)(job, pair, result);
    free(pair);
}
