#include "daemon/judge/run/plan_run.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/judge/explain/diagnose.h"
#include "daemon/judge/explain/plan_causes.h"
#include "daemon/judge/explain/summary.h"
#include "daemon/judge/plan.h"
#include "daemon/judge/validate.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    const kv_judge_context *context;
    kv_session *session;
    kv_result *total;
    kv_plan_causes causes;
    int vacuous, judged;
    uint64_t bytes_moved; /* by the untimed probes too */
    bool has_shrunk, stopped, cancelled;
    char first_reason[KV_VERDICT_END][KV_SUMMARY_SIZE];
} plan_run;

/* An empty case says least, so it counts as larger than the short ones. */
static int64_t size_of(const kv_spec *spec) {
    int64_t size = kv_shape_elements(&spec->output.shape);
    for (int k = 0; k < spec->input_count; k++)
        size = kv_max(size, kv_shape_elements(&spec->inputs[k].shape));
    return size ? size : 64;
}

static void list_failure(kv_result *total, int probe, const kv_spec *spec,
                         const kv_result *result) {
    if (!total->failures)
        total->failures = kv_allocate(KV_MAX_FAILURES, sizeof *total->failures);
    kv_failure *failures = total->failures;
    if (total->failure_count == KV_MAX_FAILURES) {
        if (size_of(spec) >= size_of(&failures[KV_MAX_FAILURES - 1].spec))
            return;
        kv_spec_free(&failures[--total->failure_count].spec);
    }
    int slot = total->failure_count++;
    for (; slot > 0 && size_of(&failures[slot - 1].spec) > size_of(spec); slot--)
        failures[slot] = failures[slot - 1];
    failures[slot].probe = probe;
    failures[slot].result = *result; /* a single case's result owns nothing */
    kv_spec_copy(&failures[slot].spec, spec);
}

static double further_from_zero(double a, double b) {
    return fabs(b) > fabs(a) ? b : a;
}

static void fold_figures(kv_result *total, const kv_result *probe) {
    kv_stats_merge(&total->stats, &probe->stats);
    total->stats.rmse = fmax(total->stats.rmse, probe->stats.rmse);
    total->stats.bias = further_from_zero(total->stats.bias, probe->stats.bias);
    if (probe->stats.elements >= 1000)
        total->stats.mean_signed_ulp =
            further_from_zero(total->stats.mean_signed_ulp, probe->stats.mean_signed_ulp);
    if (probe->sample.present &&
        (!total->sample.present || probe->sample.ks.n > total->sample.ks.n))
        total->sample = probe->sample;
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        total->checks[check] = (kv_outcome)kv_max(total->checks[check], probe->checks[check]);
    total->kernel_ns += probe->kernel_ns;
    total->device_ns += probe->device_ns;
    total->bytes_moved += probe->kernel_ns || probe->device_ns ? probe->bytes_moved : 0;
    if (probe->verdict == KV_FAIL)
        total->compute_needed = (kv_compute)kv_max(total->compute_needed, probe->compute_needed);
    if (probe->device[0])
        memcpy(total->device, probe->device, sizeof total->device);
    if (probe->verdict == KV_PASS && probe->worst_count &&
        (!total->worst_count || probe->worst[0].ulp > total->worst[0].ulp)) {
        total->worst_count = 1;
        total->worst[0] = probe->worst[0];
    }
}

static void list_shrunk_case(plan_run *run, const kv_spec *spec) {
    kv_judge_context context = *run->context;
    context.files = NULL;
    kv_result result = {0};
    kv_trial trial = {&context, run->session, KV_NO_PROBE, true, .result = &result};
    kv_trial_run(&trial, spec);
    kv_summarise_trial(&trial);
    run->has_shrunk = result.verdict == KV_FAIL;
    if (run->has_shrunk)
        list_failure(run->total, -1, spec, &result);
}

static void run_probe(plan_run *run, int number, const kv_spec *spec) {
    kv_result result = {0};
    kv_trial trial = {run->context, run->session, number, true, .result = &result};
    kv_spec smallest;
    kv_trial_run(&trial, spec);
    if (kv_diagnose_by_experiment(&trial, &smallest)) {
        if (!run->has_shrunk && size_of(spec) > 1)
            list_shrunk_case(run, &smallest);
        kv_spec_free(&smallest);
    }
    kv_summarise_trial(&trial);
    run->cancelled = trial.cancelled;
    run->stopped = trial.fatal || trial.cancelled;
    if (trial.cancelled)
        return;
    if (run->total->probes[result.verdict]++ == 0)
        kv_text_append(run->first_reason[result.verdict], KV_SUMMARY_SIZE, "%s",
                       kv_summary_body(&result));
    run->judged += trial.tally.nonzero > 0;
    run->vacuous += kv_result_diagnosis(&result, "vacuous_tolerance") != NULL;
    run->bytes_moved += result.bytes_moved;
    fold_figures(run->total, &result);
    kv_plan_causes_note(&run->causes, spec, &result);
    if (result.verdict == KV_FAIL)
        list_failure(run->total, number, spec, &result);
}

static void summarise_failure(kv_result *total) {
    const kv_failure *smallest = &total->failures[0];
    const kv_spec *spec = &smallest->spec;
    if (kv_summary_add_classes(total))
        kv_summary_add(total, ", in ");
    kv_summary_add(
        total, "%" PRId64 " of %" PRId64 " probes%s. Smallest, at shape %s: %s",
        total->probes[KV_FAIL], total->probes[KV_NO_VERDICT],
        strstr(total->summary, "typical inputs pass") ? "" : " fail",
        kv_shape_format(spec->op->rows ? &spec->inputs[0].shape : &spec->output.shape).text,
        kv_summary_body(&smallest->result));
    const kv_diagnosis *cause = &total->diagnoses[0];
    if (total->diagnosis_count && strcmp(cause->kind, "one_class") != 0 &&
        !(kv_result_diagnosis(&smallest->result, cause->kind) &&
          strstr(cause->kind, "unwritten")) &&
        !strstr(total->summary, cause->detail))
        kv_summary_add(total, "; %s%s",
                       strstr(cause->kind, "unwritten") ? "in another probe, " : "", cause->detail);
}

static void summarise_pass(const plan_run *run, const kv_spec *job) {
    kv_result *total = run->total;
    kv_summary_add(total, "%" PRId64 " probes pass, on %" PRId64 " %s", total->probes[KV_PASS],
                   total->stats.elements, job->op->sampler ? "draws" : "elements");
    if (!job->op->sampler)
        kv_summary_add_accuracy(total);
    if (total->probes[KV_SKIP])
        kv_summary_add(total, "; %" PRId64 " %s", total->probes[KV_SKIP],
                       run->first_reason[KV_SKIP]);
    if (2 * run->vacuous > run->judged) {
        kv_result_diagnose(
            total, "vacuous_tolerance",
            "the tolerance is vacuous: an output of all zeros would have passed %d probes",
            run->vacuous);
        kv_summary_add(total, "; but %s", total->diagnoses[0].detail);
    }
}

static void conclude(plan_run *run, const kv_spec *job) {
    kv_result *total = run->total;
    const int64_t *probes = total->probes;
    /* A kernel that took only the empty probes has computed nothing. */
    bool computed = probes[KV_PASS] > 0 && total->stats.elements > 0;
    total->verdict = probes[KV_FAIL]    ? KV_FAIL
                     : probes[KV_ERROR] ? KV_ERROR
                     : computed         ? KV_PASS
                                        : KV_SKIP;
    kv_summary_begin(job, total);
    if (total->verdict == KV_FAIL) {
        total->worst_count = total->failures[0].result.worst_count;
        memcpy(total->worst, total->failures[0].result.worst, sizeof total->worst);
        kv_plan_causes_report(&run->causes, total);
        for (int i = 0; i < total->failure_count; i++)
            kv_plan_causes_prune(total, &total->failures[i].result);
        summarise_failure(total);
    } else if (total->verdict == KV_PASS) {
        summarise_pass(run, job);
    } else {
        const char *reason = run->first_reason[total->verdict];
        kv_summary_add(total, "%s",
                       *reason ? reason : "skipped: no probe suits this job's params and inputs");
    }
}

static void skip_for_memory(plan_run *run) {
    if (run->total->probes[KV_SKIP]++ == 0)
        kv_text_append(run->first_reason[KV_SKIP], KV_SUMMARY_SIZE,
                       "skipped: too large for the memory limit");
}

/* A client may name its device, and time its kernel, once for the whole plan. */
static void take_plan_report(const plan_run *run) {
    kv_job_files *files = run->context->files;
    kv_result *total = run->total;
    kv_report report = {0};
    if (!files || !files->report || !files->report(files, KV_NO_PROBE, &report))
        return;
    if (report.device[0])
        memcpy(total->device, report.device, sizeof total->device);
    total->kernel_ns = report.kernel_ns ? report.kernel_ns : total->kernel_ns;
    total->device_ns = report.device_ns ? report.device_ns : total->device_ns;
    if (report.kernel_ns || report.device_ns)
        total->bytes_moved = run->bytes_moved;
}

void kv_plan_run(const kv_spec *job, const kv_judge_context *context, kv_session *session,
                 kv_result *result) {
    plan_run run = {context, session, .total = result};
    kv_plan plan;
    kv_plan_build(&plan, job);
    result->limits = kv_spec_limits(job, &job->tolerance);
    result->probes[KV_NO_VERDICT] = plan.count;
    for (int i = 0; i < plan.count; i++) {
        if (run.stopped)
            result->probes[KV_SKIP]++;
        else if (kv_trial_footprint(&plan.probes[i].spec) > context->memory_limit)
            skip_for_memory(&run);
        else
            run_probe(&run, i, &plan.probes[i].spec);
        context->executor->report_progress(context->executor, (i + 1.0) / plan.count);
    }
    take_plan_report(&run);
    if (!run.cancelled)
        conclude(&run, job);
    kv_plan_free(&plan);
}
