#include "daemon/judge/run/plan_run.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/judge/explain/coverage.h"
#include "daemon/judge/explain/extents.h"
#include "daemon/judge/explain/plan_causes.h"
#include "daemon/judge/explain/summary.h"
#include "daemon/judge/plan/plan.h"
#include "daemon/judge/run/case.h"
#include "daemon/judge/run/experiments.h"
#include "daemon/ops/limits.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const double low_coverage = 0.25;

typedef struct {
    const kv_judge_context *context;
    kv_session *session;
    kv_result *total;
    kv_plan_causes causes;
    int vacuous, judged, searched;
    kv_failure *nearest;  /* the passing probe that came nearest to its pooled limits */
    uint64_t bytes_moved; /* by the untimed probes too */
    kv_verdict *verdicts; /* by probe */
    bool none_fitted;     /* the job's bounds leave no probe that the memory holds */
    bool stopped, cancelled;
    char first_reason[KV_VERDICT_END][KV_SUMMARY_SIZE];
} plan_run;

/* An empty case says least, so it counts as larger than the short ones. */
static int64_t size_of(const kv_spec *spec) {
    int64_t size = kv_spec_elements(spec);
    return size ? size : 64;
}

static void list_failure(kv_result *total, int probe, const kv_spec *spec,
                         const kv_result *result) {
    if (!total->failures)
        total->failures = kv_allocate(KV_MAX_FAILURES, sizeof *total->failures);
    kv_failure *failures = total->failures;
    if (total->failure_count == KV_MAX_FAILURES) {
        if (probe >= 0 && size_of(spec) >= size_of(&failures[KV_MAX_FAILURES - 1].spec))
            return;
        kv_spec_free(&failures[--total->failure_count].spec);
    }
    int slot = total->failure_count++;
    for (; slot > 0 && (probe < 0 || size_of(&failures[slot - 1].spec) > size_of(spec)); slot--)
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
static bool deserves_search(const plan_run *run, const kv_spec *probe) {
    enum { MOST_SEARCHED = 8, TELLING_ELEMENTS = 32 };
    if (kv_shape_elements(&probe->outputs->shape) >= TELLING_ELEMENTS)
        return run->searched < MOST_SEARCHED;
    return run->searched < MOST_SEARCHED / 2 && run->total->probes[KV_FAIL] >= 2 * MOST_SEARCHED;
}

static void note_nearest(plan_run *run, int number, const kv_spec *spec, const kv_result *result) {
    if (result->verdict != KV_PASS ||
        kv_pooled_share(&result->stats.pool) <=
            (run->nearest ? kv_pooled_share(&run->nearest->result.stats.pool) : 0))
        return;
    run->nearest = run->nearest ? run->nearest : kv_allocate(1, sizeof *run->nearest);
    *run->nearest = (kv_failure){number, *spec, *result}; /* borrows the plan's spec */
}

static void run_probe(plan_run *run, int number, const kv_spec *spec) {
    /* Once no arithmetic would pass the plan, a defined op is spared the evaluations that ask. */
    bool is_hopeless = spec->op->steps && run->total->compute_needed == KV_COMPUTE_END;
    kv_result result = {.compute_needed = is_hopeless ? KV_COMPUTE_END : KV_COMPUTE_IEEE};
    kv_trial trial = {run->context, run->session, number,
                      true,         &result,      .spares_search = !deserves_search(run, spec)};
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
    kv_summary_add(total, "%" PRId64 " of %" PRId64 " probes%s. Smallest, at shape %s: %s",
                   total->probes[KV_FAIL], total->probes[KV_NO_VERDICT],
                   strstr(total->summary, "typical inputs pass") ? "" : " fail",
                   kv_shape_format(spec->op->signature->broadcasts ? &spec->outputs->shape
                                                                   : &spec->tensors->shape)
                       .text,
                   kv_summary_body(&smallest->result));
    const kv_diagnosis *cause = &total->diagnoses[0];
    if (total->diagnosis_count && strcmp(cause->kind, "one_class") != 0 &&
        !(kv_result_diagnosis(&smallest->result, cause->kind) &&
          strstr(cause->kind, "unwritten")) &&
        !strstr(total->summary, cause->detail))
        kv_summary_add(total, "; %s%s",
                       strstr(cause->kind, "unwritten") ? "in another probe, " : "", cause->detail);
    for (int i = 1; spec->op->steps && i < total->diagnosis_count; i++)
        if (!kv_result_diagnosis(&smallest->result, cause[i].kind))
            kv_summary_add(total, "; %s", cause[i].detail);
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
    char limits[KV_SUMMARY_SIZE] = "";
    kv_offer_describe(&job->offer, limits, sizeof limits);
    if (*limits)
        kv_summary_add(total, "; tried only with %s", limits);
    if (2 * run->vacuous > run->judged) {
        kv_result_diagnose(
            total, "vacuous_tolerance",
            "the tolerance is vacuous: an output of all zeros would have passed %d probes",
            run->vacuous);
        kv_summary_add(total, "; but %s", kv_result_diagnosis(total, "vacuous_tolerance")->detail);
    }
}

/* Lists the simplest failing case first. Gives the diagnosis of one that passes alone, or NULL. */
static const kv_diagnosis *shrink_smallest(plan_run *run) {
    kv_failure *first = run->total->failures, shrunk;
    if (run->stopped ||
        !kv_find_smallest(run->context, run->session, &first->spec, &first->result, true, &shrunk))
        return kv_result_diagnosis(&first->result, "passes_alone");
    list_failure(run->total, shrunk.probe, &shrunk.spec, &shrunk.result);
    kv_spec_free(&shrunk.spec);
    return NULL;
}

static void conclude_failure(plan_run *run, const kv_spec *job, const kv_plan *plan) {
    kv_result *total = run->total;
    const kv_diagnosis *history = shrink_smallest(run);
    if (history)
        kv_result_diagnose(total, history->kind, "%s", history->detail);
    total->shown_output = total->failures[0].result.shown_output;
    total->worst_count = total->failures[0].result.worst_count;
    memcpy(total->worst, total->failures[0].result.worst, sizeof total->worst);
    kv_plan_causes_report(&run->causes, total);
    if (job->op->steps)
        kv_diagnose_extents(job, plan, run->verdicts, total);
    for (int i = 0; i < total->failure_count; i++)
        kv_plan_causes_prune(total, &total->failures[i].result);
    summarise_failure(total);
}

/* A pass on a few probes proves little, so that leads the summary. */
static void weigh_coverage(plan_run *run, const kv_spec *job, const kv_plan *plan) {
    kv_result *total = run->total;
    double coverage = (double)total->probes[KV_PASS] / plan->count;
    if (coverage >= fmax(job->min_coverage, low_coverage))
        return;
    kv_offer implied;
    char advice[sizeof total->diagnoses->detail] = "";
    if (kv_offer_implied(job, plan, run->verdicts, &implied)) {
        total->suggested = kv_copy(&implied, 1, sizeof implied);
        kv_text_append(advice, sizeof advice,
                       "; for a full plan, give the bounds that its skips imply: ");
        kv_offer_describe(&implied, advice, sizeof advice);
    }
    total->verdict = coverage < job->min_coverage ? KV_ERROR : KV_PASS;
    kv_result_diagnose(total, "low_coverage", "only %" PRId64 " of %d probes ran%s",
                       total->probes[KV_PASS], plan->count, advice);
    if (total->verdict == KV_ERROR)
        kv_summary_add(total, "not judged: min_coverage is %g, but ", job->min_coverage);
    else
        kv_summary_add(total, "WARNING: ");
    kv_summary_add(total, "only %" PRId64 " of %d probes ran%s. ", total->probes[KV_PASS],
                   plan->count, advice);
}

/* Every probe passed, but an output of a few elements shows a small fault only over many probes. */
static bool fail_together(plan_run *run, const kv_spec *job) {
    kv_result *total = run->total;
    for (int j = 0; run->nearest && j < job->output_count; j++) {
        const kv_pooled *pool = &total->outputs[j].pool;
        char detail[sizeof total->diagnoses->detail] = "";
        if (kv_pooled_share(pool) <= 1)
            continue;
        kv_pooled_describe(pool, detail, sizeof detail);
        kv_result_diagnose(total, "across_probes", "%s", detail);
        kv_summary_add(total, "each probe passes alone, but not %s over all %.0f: %s",
                       job->op->signature->outputs.at[j].name, pool->count, detail);
        list_failure(total, run->nearest->probe, &run->nearest->spec, &run->nearest->result);
        total->verdict = KV_FAIL;
        total->checks[KV_CHECK_VALUES] = KV_FAILED;
        total->compute_needed = KV_COMPUTE_END;
        total->shown_output = j;
        total->stats.pool = *pool;
        return true;
    }
    return false;
}

static void conclude_pass(plan_run *run, const kv_spec *job, const kv_plan *plan) {
    kv_result *total = run->total;
    if (job->op->steps && total->limits.derived_bound && run->vacuous > 0 &&
        run->vacuous == run->judged) {
        total->verdict = KV_ERROR;
        kv_result_diagnose(total, "vacuous_tolerance",
                           "an output of all zeros would have passed every probe: the definition "
                           "overflows, leaves its domain or loses all its digits on them");
        kv_summary_add(total, "not judged: %s", total->diagnoses->detail);
    } else if (!fail_together(run, job)) {
        weigh_coverage(run, job, plan);
        summarise_pass(run, job);
    }
}

static void conclude(plan_run *run, const kv_spec *job, const kv_plan *plan) {
    kv_result *total = run->total;
    const int64_t *probes = total->probes;
    /* A kernel that took only the empty probes has computed nothing. */
    bool computed = probes[KV_PASS] > 0 && total->stats.elements > 0;
    total->verdict = probes[KV_FAIL]                             ? KV_FAIL
                     : probes[KV_ERROR]                          ? KV_ERROR
                     : computed                                  ? KV_PASS
                     : job->min_coverage > 0 || run->none_fitted ? KV_ERROR
                                                                 : KV_SKIP;
    kv_summary_begin(job, total);
    if (total->verdict == KV_FAIL) {
        conclude_failure(run, job, plan);
    } else if (total->verdict == KV_PASS) {
        conclude_pass(run, job, plan);
    } else {
        const char *reason = run->first_reason[probes[KV_ERROR] ? KV_ERROR : KV_SKIP];
        if (total->verdict == KV_ERROR && !probes[KV_ERROR])
            kv_summary_add(total, "not judged, as no probe ran; ");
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
        conclude(&run, job, &plan);
    free(run.verdicts);
    free(run.nearest);
    kv_plan_free(&plan);
}
