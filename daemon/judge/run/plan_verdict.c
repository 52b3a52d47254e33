#include "daemon/judge/run/plan_verdict.h"

#include "daemon/base/text.h"
#include "daemon/judge/explain/coverage.h"
#include "daemon/judge/explain/extents.h"
#include "daemon/judge/explain/summary.h"
#include "daemon/judge/run/conduct.h"
#include "daemon/judge/run/experiments.h"
#include "daemon/ops/axes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const double low_coverage = 0.25;

/* An empty case says least, so it counts as larger than the short ones. */
static int64_t size_of(const kv_spec *spec) {
    int64_t size = kv_spec_elements(spec);
    return size ? size : 64;
}

void kv_list_failure(kv_result *total, int probe, const kv_spec *spec, const kv_result *result) {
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
}

/* Such as "n=9, m=65"; or the first input's shape, where that says more. */
static void add_extents(kv_result *total, const kv_spec *spec) {
    kv_axes axes;
    kv_extents extents;
    kv_error error;
    kv_axes_of(&axes, spec->op);
    kv_extents_read(&extents, &axes, spec, spec->input_count, &error);
    if (axes.count == 1 || axes.has_batch) {
        kv_summary_add(total, "shape %s", kv_shape_format(&spec->tensors->shape).text);
        return;
    }
    const char *separator = "";
    for (int axis = 1; axis < axes.count; axis++)
        if (extents.extents[axis] != KV_LEFT_OUT) {
            kv_summary_add(total, "%s%s=%" PRId64, separator, axes.names[axis],
                           extents.extents[axis]);
            separator = ", ";
        }
}

/* The causes say more than one element does, so they come first, and only once. */
static void summarise_defined_failure(kv_result *total) {
    const kv_failure *smallest = &total->failures[0];
    const char *body = kv_summary_body(&smallest->result), *end = body + strlen(body),
               *separator = ": ";
    kv_summary_add(total, "%" PRId64 " of %" PRId64 " probes fail", total->probes[KV_FAIL],
                   total->probes[KV_NO_VERDICT]);
    for (const kv_diagnosis *cause = total->diagnoses;
         cause < total->diagnoses + total->diagnosis_count; cause++) {
        const kv_diagnosis *own = kv_result_diagnosis(&smallest->result, cause->kind);
        const char *quoted = own ? strstr(body, own->detail) : NULL;
        if (own && smallest->result.checks[KV_CHECK_VALUES] != KV_FAILED)
            continue;
        end = quoted && quoted > body + 2 && quoted - 2 < end ? quoted - 2 : end;
        kv_summary_add(total, "%s%s", separator, cause->detail);
        separator = "; ";
    }
    kv_summary_add(total, ". Smallest, at ");
    add_extents(total, &smallest->spec);
    kv_summary_add(total, ": %.*s", (int)(end - body), body);
}

static void summarise_pass(const kv_plan_progress *run, const kv_spec *job) {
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
    if (run->remark.kind) {
        kv_result_diagnose(total, run->remark.kind, "%s", run->remark.detail);
        kv_summary_add(total, "; but %s", run->remark.detail);
    }
    if (2 * run->vacuous > run->judged) {
        kv_result_diagnose(
            total, "vacuous_tolerance",
            "the tolerance is vacuous: an output of all zeros would have passed %d probes",
            run->vacuous);
        kv_summary_add(total, "; but %s", kv_result_diagnosis(total, "vacuous_tolerance")->detail);
    }
}

/* Lists the simplest failing case first. Gives the diagnosis of one that passes alone, or NULL. */
static const kv_diagnosis *shrink_smallest(kv_plan_progress *run) {
    kv_failure *first = run->total->failures, shrunk;
    if (run->stopped ||
        !kv_find_smallest(run->context, run->session, &first->spec, &first->result, true, &shrunk))
        return kv_result_diagnosis(&first->result, "passes_alone");
    kv_list_failure(run->total, shrunk.probe, &shrunk.spec, &shrunk.result);
    kv_spec_free(&shrunk.spec);
    return NULL;
}

static void conclude_failure(kv_plan_progress *run, const kv_spec *job, const kv_plan *plan) {
    kv_result *total = run->total;
    if (!run->stopped) /* before the search, which starts new runners */
        kv_diagnose_conduct(run->context, run->session, run->first_passed, run->telling, total);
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
    (job->op->steps ? summarise_defined_failure : summarise_failure)(total);
}

/* A pass on a few probes proves little, so that leads the summary. */
static void weigh_coverage(kv_plan_progress *run, const kv_spec *job, const kv_plan *plan) {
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
static bool fail_together(kv_plan_progress *run, const kv_spec *job) {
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
        kv_list_failure(total, run->nearest->probe, &run->nearest->spec, &run->nearest->result);
        total->verdict = KV_FAIL;
        total->checks[KV_CHECK_VALUES] = KV_FAILED;
        total->compute_needed = KV_COMPUTE_END;
        total->shown_output = j;
        total->stats.pool = *pool;
        return true;
    }
    return false;
}

static void conclude_pass(kv_plan_progress *run, const kv_spec *job, const kv_plan *plan) {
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

void kv_plan_conclude(kv_plan_progress *run, const kv_spec *job, const kv_plan *plan) {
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
