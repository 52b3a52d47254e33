#include "daemon/judge/run/case.h"

#include "daemon/base/text.h"
#include "daemon/definition/reference.h"
#include "daemon/judge/explain/diagnose.h"
#include "daemon/judge/run/calls.h"
#include "daemon/judge/run/uploaded.h"
#include "daemon/ops/limits.h"
#include "kernels/tensor/bits.h"

/* Tallies, a screen table, and each region's last page. */
enum { WORKING_BYTES = 1 << 20 };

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

void kv_case_begin(kv_trial *trial, const kv_spec *spec) {
    kv_result *result = trial->result;
    trial->comparison.operands.spec = spec;
    result->limits = trial->comparison.limits = kv_spec_limits(spec, 0, &spec->tolerance);
    begin_checks(spec, result->checks);
}

void kv_case_run(kv_trial *trial, const kv_spec *spec) {
    kv_case_begin(trial, spec);
    if (kv_backend_kind_of(trial->context->backend) == KV_BACKEND_EXTERNAL)
        kv_trial_judge_upload(trial);
    else if (is_streamed(spec))
        stream_slabs(trial, spec);
    else if (kv_trial_reserve(trial, kv_tensor_count(spec)) && kv_trial_load_inputs(trial))
        kv_trial_call_kernel(trial);
    kv_case_end(trial, spec);
}

void kv_case_end(kv_trial *trial, const kv_spec *spec) {
    kv_result *result = trial->result;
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
        bytes += (kv_region_bytes(&(slab.tensors ? slab.tensors : spec->tensors)[t]) +
                  (spec->bench.wanted ? KV_ROOM_TO_MOVE : 0)) *
                 (*spec->baseline ? 2 : 1);
    kv_spec_free(&slab);
    return bytes + (reference && reference->working_bytes ? reference->working_bytes(spec) : 0);
}
