#include "daemon/judge/explain/summary.h"

#include "daemon/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FEW_ULPS = 16 };

void kv_summary_add(kv_result *result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(result->summary, sizeof result->summary, format, arguments);
    va_end(arguments);
}

void kv_summary_begin(const kv_spec *spec, kv_result *result) {
    result->summary[0] = '\0';
    kv_summary_add(result, "%s %s", kv_spec_op_name(spec), kv_dtypes[spec->dtype].name);
    if (spec->output_count > 0 && kv_dtype_is_chosen(spec, spec->input_count) && !spec->op->steps)
        kv_summary_add(result, " to %s", kv_dtypes[spec->outputs->dtype].name);
    kv_summary_add(result, " on %s: ", spec->backend);
}

const char *kv_summary_body(const kv_result *result) {
    const char *colon = strstr(result->summary, ": ");
    return colon ? colon + 2 : result->summary;
}

static bool fails_on_values_alone(const kv_result *result) {
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        if ((result->checks[check] == KV_FAILED) != (check == KV_CHECK_VALUES))
            return false;
    return result->verdict == KV_FAIL && result->probes[KV_ERROR] == 0;
}

void kv_summary_lead_with_compute(kv_result *result) {
    kv_compute needed = result->compute_needed;
    if (needed == KV_COMPUTE_IEEE || needed == KV_COMPUTE_END || !fails_on_values_alone(result))
        return;
    char advice[80] = "", body[KV_SUMMARY_SIZE] = "";
    kv_text_append(advice, sizeof advice, "would pass with \"compute\":\"%s\" in its tolerance",
                   kv_compute_names[needed]);
    kv_text_append(body, sizeof body, "%s", kv_summary_body(result));
    result->summary[kv_summary_body(result) - result->summary] = '\0';
    kv_summary_add(result, "fails, but %s; %s", advice, body);
    kv_result_diagnose(result, needed == KV_COMPUTE_TF32 ? "needs_tf32" : "needs_fast", "%s",
                       advice);
}

bool kv_summary_add_classes(kv_result *result) {
    const kv_value_stats *stats = &result->stats;
    int64_t wide = stats->by_class[KV_CLASS_WIDE].mismatches,
            special = stats->by_class[KV_CLASS_SPECIAL].mismatches;
    if (stats->by_class[KV_CLASS_TYPICAL].elements < 16 ||
        stats->by_class[KV_CLASS_TYPICAL].mismatches > 0 || wide + special == 0)
        return false;
    kv_summary_add(result, "typical inputs pass; ");
    if (wide)
        kv_summary_add(result, "%" PRId64 " wide %s", wide, special ? "and " : "");
    if (special)
        kv_summary_add(result, "%" PRId64 " special ", special);
    kv_summary_add(result, wide + special == 1 ? "input fails" : "inputs fail");
    return true;
}

/* Where an absolute limit is what passed a result near zero, its ULPs are huge and mean nothing. */
void kv_summary_add_accuracy(kv_result *result) {
    const kv_value_stats *stats = &result->stats;
    if (stats->mismatches)
        kv_summary_add(result, "; %" PRId64 " %s wrong, which the tolerance allows",
                       stats->mismatches, stats->mismatches == 1 ? "is" : "are");
    else if (stats->max_ulp == 0)
        kv_summary_add(result, ", all exact");
    else if (stats->pool.count > 0 && stats->max_ulp > 1)
        kv_summary_add(result, ", using at most %.0f%% of the limit",
                       ceil(100 * fmax(stats->limit_used, kv_pooled_share(&stats->pool))));
    else if (stats->max_ulp <= fmax(result->limits.ulp.value, FEW_ULPS))
        kv_summary_add(result, ", at most %.3g ULP off", stats->max_ulp);
    else if (stats->limit_used > 0)
        kv_summary_add(result, ", using at most %.0f%% of the limit",
                       ceil(100 * stats->limit_used));
}

static void add_example(const kv_spec *spec, const kv_evidence *evidence, kv_result *result) {
    kv_dtype dtype = spec->outputs[result->shown_output].dtype;
    const kv_worst *worst = &result->worst[0];
    if (worst->input_count == 0)
        kv_summary_add(result, "; element %s", kv_shape_format(&worst->index).text);
    for (int k = 0; k < worst->input_count; k++)
        kv_summary_add(result, "%s%s%s%s%s", k ? ", " : "; ", k ? "" : spec->op->name, k ? "" : "(",
                       kv_number_format(worst->inputs[k], spec->dtype).text,
                       k + 1 == worst->input_count ? ")" : "");
    kv_summary_add(result, " gave %s, not %s",
                   kv_number_format_beside(worst->actual, worst->expected, dtype).text,
                   kv_number_format_beside(worst->expected, worst->actual, dtype).text);
    if (evidence->worst_rows[0])
        kv_summary_add(result, ", for %s", evidence->worst_rows);
}

static void add_shortfall(const kv_spec *spec, const kv_evidence *evidence, kv_result *result) {
    const kv_tally *tally = &evidence->tally;
    switch (kv_tally_shortfall(tally, &result->limits)) {
    case KV_BIASED:
        kv_summary_add(result, "errors lean %s zero by %.2f ULP on average, over the limit of %g",
                       result->stats.bias < 0 ? "toward" : "away from", fabs(result->stats.bias),
                       result->limits.max_bias.value);
        break;
    case KV_WRONG_TOGETHER:
        kv_pooled_describe(&result->stats.pool, result->summary, sizeof result->summary);
        break;
    case KV_MEAN_TOO_LARGE:
        kv_summary_add(result, "the mean relative error is %.3g, over the limit of %.3g",
                       tally->relative_sum / (double)tally->measured,
                       result->limits.mean_relative.value);
        break;
    case KV_TOO_MANY_ZEROS:
        kv_summary_add(result, "%" PRId64 " elements are 0 where the expected value isn't",
                       tally->false_zeros);
        break;
    default:
        if (!kv_summary_add_classes(result))
            kv_summary_add(result, "%" PRId64 " of %" PRId64 " element%s wrong",
                           result->stats.mismatches, result->stats.elements,
                           result->stats.elements == 1 ? "" : "s");
        if (!tally->signs[KV_SIGN_POISON])
            add_example(spec, evidence, result);
    }
}

static void add_failure(const kv_spec *spec, const kv_evidence *evidence, kv_result *result) {
    bool values_failed = result->checks[KV_CHECK_VALUES] == KV_FAILED;
    if (values_failed && spec->output_count > 1)
        kv_summary_add(result, "in %s, ",
                       spec->op->signature->outputs.at[result->shown_output].name);
    if (values_failed)
        add_shortfall(spec, evidence, result);
    const char *separator = values_failed ? "; " : "";
    if (evidence->reason[0])
        kv_summary_add(result, "%s%s", separator, evidence->reason);
    for (int i = 0; i < result->diagnosis_count; i++) {
        const kv_diagnosis *cause = &result->diagnoses[i];
        if (strcmp(cause->kind, "one_class") != 0 &&
            strncmp(cause->detail, evidence->reason, sizeof cause->detail - 4) != 0 &&
            (values_failed || !evidence->reason[0])) {
            kv_summary_add(result, "%s%s", separator, cause->detail);
            if (!result->was_searched)
                break;
        }
    }
}

static void add_pass(const kv_spec *spec, kv_result *result) {
    const kv_value_stats *stats = &result->stats;
    int64_t right = stats->elements - stats->mismatches - stats->undefined;
    if (spec->op->sampler)
        kv_summary_add(result, "%" PRId64 " draws pass", stats->elements);
    else
        kv_summary_add(result, "%" PRId64 " element%s", right, right == 1 ? " passes" : "s pass");
    if (spec->op->sampler && result->checks[KV_CHECK_KS] == KV_PASSED)
        kv_summary_add(result, ", KS p = %.3g", result->sample.ks.p_value);
    if (!spec->op->sampler && right + stats->mismatches > 0)
        kv_summary_add_accuracy(result);
    for (int j = 1; j < spec->output_count; j++)
        kv_summary_add(result, "%s %s", j > 1 ? " and" : "; so do those of",
                       spec->op->signature->outputs.at[j].name);
    if (stats->undefined)
        kv_summary_add(result, "; %" PRId64 " are undefined, and not judged", stats->undefined);
    if (result->diagnosis_count)
        kv_summary_add(result, "; but %s", result->diagnoses[0].detail);
}

void kv_summarise_case(const kv_spec *spec, const kv_evidence *evidence, kv_result *result) {
    kv_summary_begin(spec, result);
    if (result->verdict == KV_PASS)
        add_pass(spec, result);
    else if (result->verdict == KV_FAIL)
        add_failure(spec, evidence, result);
    else
        kv_summary_add(result, "%s: %s", result->verdict == KV_SKIP ? "skipped" : "not judged",
                       evidence->reason[0] ? evidence->reason
                                           : "the kernel doesn't offer this case");
}
