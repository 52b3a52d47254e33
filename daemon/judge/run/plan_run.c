#include "daemon/judge/run/plan_run.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/judge/explain/summary.h"
#include "daemon/judge/plan/plan.h"
#include "daemon/judge/run/case.h"
#include "daemon/judge/run/conduct.h"
#include "daemon/judge/run/experiments.h"
#include "daemon/judge/run/plan_verdict.h"
#include "daemon/judge/run/uploaded.h"
#include "daemon/ops/limits.h"
#include "kernels/tensor/bits.h"

#include <math.h>
#include <stdlib.h>

static double further_from_zero(double a, double b) {
    return fabs(b) > fabs(a) ? b : a;
}

static void fold_figures(kv_result *total, const kv_result *probe) {
    kv_stats_merge(&total->stats, &probe->stats);
    if (kv_pooled_share(&probe->stats.pool) >= kv_pooled_share(&total->stats.pool))
        total->stats.pool = probe->stats.pool;
    total->stats.rmse = fmax(total->stats.rmse, probe->stats.rmse);
    total->stats.bias = further_from_zero(total->stats.bias, probe->stats.bias);
    if (probe->stats.elements >= 1000)
        total->stats.mean_signed_ulp =
            further_from_zero(total->stats.mean_signed_ulp, probe->stats.mean_signed_ulp);
    if (probe->sample.present &&
        (!total->sample.present || probe->sample.ks.n > total->sample.ks.n))
        total->sample = probe->sample;
    for (int j = 0; j < KV_MAX_OUTPUTS && probe->outputs[j].elements; j++) {
        kv_output_stats *sum = &total->outputs[j];
        const kv_output_stats *part = &probe->outputs[j];
        *sum = (kv_output_stats){sum->elements + part->elements, sum->mismatches + part->mismatches,
                                 fmax(sum->max_ulp, part->max_ulp),
                                 fmax(sum->limit_used, part->limit_used), sum->pool};
        kv_pooled_add_probe(&sum->pool, &part->pool);
    }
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

/* Too many changes fit a tiny output, so those wait until it seems that nothing larger fails. */
static bool deserves_search(const kv_plan_progress *run, const kv_spec *probe) {
    enum { MOST_SEARCHED = 8, TELLING_ELEMENTS = 32 };
    if (kv_shape_elements(&probe->outputs->shape) >= TELLING_ELEMENTS)
        return run->searched < MOST_SEARCHED;
    return run->searched < MOST_SEARCHED / 2 && run->total->probes[KV_FAIL] >= 2 * MOST_SEARCHED;
}

static void note_nearest(kv_plan_progress *run, int number, const kv_spec *spec,
                         const kv_result *result) {
    if (result->verdict != KV_PASS ||
        kv_pooled_share(&result->stats.pool) <=
            (run->nearest ? kv_pooled_share(&run->nearest->result.stats.pool) : 0))
        return;
    run->nearest = run->nearest ? run->nearest : kv_allocate(1, sizeof *run->nearest);
    *run->nearest = (kv_failure){number, *spec, *result}; /* borrows the plan's spec */
}

static void note_conduct(kv_plan_progress *run, const kv_spec *spec, const kv_result *result) {
    const kv_diagnosis *remark = kv_result_diagnosis(result, kv_finding_names[KV_FRAMEWORK_ONLY]);
    if (remark)
        run->remark = *remark;
    if (!run->first_passed && result->verdict == KV_PASS && result->stats.elements > 0)
        run->first_passed = spec;
    if (!run->telling && !kv_result_diagnosis(result, "cached_result") &&
        !kv_result_diagnosis(result, "input_returned") && kv_case_is_telling(spec, result))
        run->telling = spec;
}

static void run_probe(kv_plan_progress *run, int number, const kv_spec *spec) {
    /* Once no arithmetic would pass the plan, a defined op is spared the evaluations that ask. */
    bool is_hopeless = spec->op->steps && run->total->compute_needed == KV_COMPUTE_END;
    kv_result result = {.compute_needed = is_hopeless ? KV_COMPUTE_END : KV_COMPUTE_IEEE};
    kv_trial trial = {run->context, run->session, number,
                      true,         &result,      .spares_search = !deserves_search(run, spec)};
    if (kv_backend_kind_of(run->context->backend) != KV_BACKEND_BUILTIN &&
        kv_shape_elements(&spec->outputs->shape) <= KV_CHUNK)
        trial.earlier = &run->earlier;
    kv_case_run(&trial, spec);
    kv_diagnose_by_experiment(&trial);
    kv_summarise_case(spec, &trial.evidence, &result);
    run->verdicts[number] = result.verdict;
    run->none_fitted &= kv_shape_elements(&spec->outputs->shape) == 0;
    run->cancelled = trial.cancelled;
    run->stopped = trial.fatal || trial.cancelled;
    if (trial.cancelled)
        return;
    if (run->total->probes[result.verdict]++ == 0)
        kv_text_append(run->first_reason[result.verdict], KV_SUMMARY_SIZE, "%s",
                       kv_summary_body(&result));
    bool is_vacuous = kv_result_diagnosis(&result, "vacuous_tolerance");
    run->judged += trial.evidence.tally.nonzero > 0 || is_vacuous;
    run->vacuous += is_vacuous;
    run->searched += result.was_searched;
    note_nearest(run, number, spec, &result);
    note_conduct(run, spec, &result);
    run->bytes_moved += result.bytes_moved;
    fold_figures(run->total, &result);
    kv_plan_causes_note(&run->causes, spec, &result);
    if (result.verdict == KV_FAIL)
        kv_list_failure(run->total, number, spec, &result);
}

static void skip_for_memory(kv_plan_progress *run) {
    if (run->total->probes[KV_SKIP]++ == 0)
        kv_text_append(run->first_reason[KV_SKIP], KV_SUMMARY_SIZE,
                       "skipped: too large for the memory limit");
}

/* A client may name its device, and time its kernel, once for the whole plan. */
static void take_plan_report(const kv_plan_progress *run) {
    kv_job_files *files = run->context->files;
    kv_result *total = run->total;
    kv_report report = {0};
    if (!files || !files->report || !files->report(files, KV_NO_PROBE, &report))
        return;
    if (total->probes[KV_PASS])
        kv_take_passed_checks(&report, total);
    if (report.device[0])
        memcpy(total->device, report.device, sizeof total->device);
    total->kernel_ns = report.kernel_ns ? report.kernel_ns : total->kernel_ns;
    total->device_ns = report.device_ns ? report.device_ns : total->device_ns;
    if (report.kernel_ns || report.device_ns)
        total->bytes_moved = run->bytes_moved;
}

void kv_plan_run(const kv_spec *job, const kv_judge_context *context, kv_session *session,
                 kv_result *result) {
    kv_plan_progress run = {context, session, .total = result};
    kv_plan plan;
    kv_plan_build(&plan, job);
    run.none_fitted = job->offer.bound_count > 0;
    result->limits = kv_spec_limits(job, 0, &job->tolerance);
    result->probes[KV_NO_VERDICT] = plan.count;
    run.verdicts = kv_allocate((size_t)plan.count, sizeof *run.verdicts);
    for (int i = 0; i < plan.count; i++) {
        if (run.stopped)
            result->probes[KV_SKIP]++;
        else if (kv_case_footprint(&plan.probes[i].spec) > context->memory_limit)
            skip_for_memory(&run);
        else
            run_probe(&run, i, &plan.probes[i].spec);
        context->executor->report_progress(context->executor, (i + 1.0) / plan.count);
    }
    take_plan_report(&run);
    if (!run.cancelled)
        kv_plan_conclude(&run, job, &plan);
    free(run.verdicts);
    free(run.nearest);
    kv_plan_free(&plan);
}
