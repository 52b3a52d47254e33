#include "daemon/judge/judge.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/judge/bench/bench.h"
#include "daemon/judge/explain/summary.h"
#include "daemon/judge/plan/plan.h"
#include "daemon/judge/run/case.h"
#include "daemon/judge/run/experiments.h"
#include "daemon/judge/run/plan_run.h"

uint64_t kv_spec_footprint(const kv_spec *spec, uint64_t memory_limit) {
    if (spec->plan == KV_SINGLE_CASE)
        return kv_case_footprint(spec);
    kv_plan plan;
    kv_plan_build(&plan, spec);
    uint64_t largest = 0;
    for (int i = 0; i < plan.count; i++) {
        uint64_t bytes = kv_case_footprint(&plan.probes[i].spec);
        largest = bytes > largest && bytes <= memory_limit ? bytes : largest;
    }
    kv_plan_free(&plan);
    return largest;
}

static void judge_case(const kv_spec *spec, const kv_judge_context *context, kv_session *session,
                       kv_result *result) {
    kv_trial trial = {context, session, KV_NO_PROBE, true, .result = result};
    kv_failure smallest;
    kv_right_outputs earlier;
    earlier.count = 0;
    trial.earlier = spec->bench.wanted ? &earlier : NULL;
    kv_case_run(&trial, spec);
    kv_diagnose_by_experiment(&trial);
    kv_summarise_case(spec, &trial.evidence, result);
    bool passed = result->verdict == KV_PASS;
    if (spec->bench.wanted)
        kv_bench_run(spec, &trial);
    if (passed || trial.comparison.operands.golden ||
        !kv_find_smallest(context, session, spec, result, false, &smallest))
        return;
    result->failures = kv_copy(&smallest, 1, sizeof smallest);
    result->failure_count = 1;
}

void kv_judge(const kv_spec *spec, const kv_judge_context *context, kv_result *result) {
    uint64_t start = kv_monotonic_ns();
    kv_session *session = kv_session_open(context->backend, context->executor);
    (spec->plan == KV_SINGLE_CASE ? judge_case : kv_plan_run)(spec, context, session, result);
    kv_session_close(session, result);
    kv_summary_lead_with_compute(result);
    result->total_ns = kv_monotonic_ns() - start;
}
