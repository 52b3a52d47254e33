#include "daemon/judge/run/experiments.h"

#include "daemon/judge/explain/shrink.h"
#include "daemon/judge/run/case.h"

/* Whole vectors of any width, with no tail. */
enum { BODY_LENGTH = 1024 };

typedef struct {
    kv_shrink_oracle oracle;
    kv_judge_context context; /* without the job's files */
    kv_session *session;
    kv_check check; /* that a case must fail */
    uint64_t most_bytes;
} laboratory;

static laboratory open_laboratory(const kv_judge_context *context, kv_session *session) {
    laboratory lab = {.context = *context, .session = session};
    lab.context.files = NULL;
    return lab;
}

/* False if no more should be tried. */
static bool run_case(const laboratory *lab, const kv_spec *spec, bool explains, kv_result *result) {
    kv_trial trial = {&lab->context, lab->session, KV_NO_PROBE, explains, .result = result};
    *result = (kv_result){0};
    kv_case_run(&trial, spec);
    if (explains) {
        kv_diagnose_by_experiment(&trial);
        kv_summarise_case(spec, &trial.evidence, result);
    }
    return !trial.fatal && !trial.cancelled;
}

static kv_outcome try_length(const kv_trial *trial, int64_t length) {
    laboratory lab = open_laboratory(trial->context, trial->session);
    kv_result result = {0};
    kv_spec spec;
    if (kv_case_of_element(trial->comparison.operands.spec, &trial->result->worst[0], length,
                           &spec))
        run_case(&lab, &spec, false, &result);
    kv_spec_free(&spec);
    return result.checks[KV_CHECK_VALUES];
}

static bool can_call_again(const kv_judge_context *context, const kv_result *result) {
    return kv_backend_kind_of(context->backend) != KV_BACKEND_EXTERNAL &&
           result->verdict == KV_FAIL && !kv_result_diagnosis(result, "timeout");
}

void kv_diagnose_by_experiment(const kv_trial *trial) {
    kv_result *result = trial->result;
    if (!can_call_again(trial->context, result) || result->stats.mismatches == 0 ||
        result->worst[0].input_count == 0 || trial->comparison.operands.golden ||
        trial->evidence.reason[0] || trial->evidence.tally.signs[KV_SIGN_POISON])
        return;
    kv_outcome in_body = try_length(trial, BODY_LENGTH), alone = try_length(trial, 1);
    if (alone == KV_PASSED && in_body == KV_FAILED)
        kv_result_diagnose(
            result, "vector_body_only",
            "only the vector body is wrong: the same inputs pass alone, and fail among %d",
            BODY_LENGTH);
    if (alone == KV_FAILED && in_body == KV_PASSED)
        kv_result_diagnose(
            result, "tail_only",
            "only the scalar tail is wrong: the same inputs fail alone, and pass among %d",
            BODY_LENGTH);
}

static kv_shrink_answer try_case(kv_shrink_oracle *self, const kv_spec *candidate) {
    const laboratory *lab = (const laboratory *)self;
    kv_result result;
    if (kv_case_footprint(candidate) > lab->most_bytes)
        return KV_FAILS_OTHERWISE;
    if (!run_case(lab, candidate, false, &result))
        return KV_STOP_SHRINKING;
    return result.checks[lab->check] == KV_FAILED ? KV_FAILS_ALIKE : KV_FAILS_OTHERWISE;
}

static void diagnose_history(const laboratory *lab, const kv_spec *spec, kv_result *result) {
    kv_result alone;
    kv_session_distrust(lab->session);
    run_case(lab, spec, false, &alone);
    if (alone.verdict == KV_PASS)
        kv_result_diagnose(
            result, "passes_alone",
            "the same case passes as a fresh process's first call, so look for a race, or for "
            "state from earlier calls, such as a cache whose key lacks part of the shape");
}

bool kv_find_smallest(const kv_judge_context *context, kv_session *session, const kv_spec *spec,
                      kv_result *result, bool is_probe, kv_failure *smallest) {
    laboratory lab = open_laboratory(context, session);
    if (!can_call_again(context, result))
        return false;
    lab.oracle.try_case = try_case;
    lab.check = kv_first_failed_check(result);
    lab.most_bytes = kv_case_footprint(spec);
    smallest->probe = KV_NO_PROBE;
    bool found = kv_shrink(spec, result->stats.mismatches ? result->worst : NULL, &lab.oracle,
                           &smallest->spec);
    if (found && is_probe)
        kv_session_distrust(session);
    if (found)
        run_case(&lab, &smallest->spec, true, &smallest->result);
    if (found && smallest->result.verdict == KV_FAIL)
        return true;
    if (found)
        kv_spec_free(&smallest->spec);
    if (is_probe)
        diagnose_history(&lab, spec, result);
    return false;
}
