/* What judging found, as JSON. Every job's is stored, so what says nothing is left out. */
#include "daemon/wire/document.h"
#include "daemon/wire/parts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* For figures that describe. Those that are held against a limit keep every digit. */
static json_t *rounded(double value) {
    char text[32];
    if (value == 0)
        return json_real(0);
    snprintf(text, sizeof text, "%.6g", value);
    return kv_json_real(strtod(text, NULL));
}

static json_t *checks_json(const kv_result *result) {
    json_t *checks = json_object();
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        if (result->checks[check])
            kv_json_set(checks, kv_check_names[check],
                        json_string(kv_outcome_names[result->checks[check]]));
    return checks;
}

static json_t *by_class_json(const kv_value_stats *stats) {
    json_t *classes = json_object();
    for (int i = KV_CLASS_TYPICAL; i < KV_ELEMENT_CLASS_END; i++)
        if (stats->by_class[i].elements > 0)
            kv_json_set(classes, kv_class_names[i],
                        json_pack("{sI sI}", "elements", (json_int_t)stats->by_class[i].elements,
                                  "mismatches", (json_int_t)stats->by_class[i].mismatches));
    return classes;
}

static json_t *histogram_json(const kv_value_stats *stats) {
    json_t *bins = json_array();
    for (int bin = 0; bin < KV_ULP_BINS; bin++)
        if (stats->ulp_histogram[bin] > 0)
            json_array_append_new(bins,
                                  json_pack("{so sI}", "up_to", kv_json_real(kv_ulp_bin_edges[bin]),
                                            "count", (json_int_t)stats->ulp_histogram[bin]));
    return bins;
}

static void describe_values(json_t *json, const kv_value_stats *stats) {
    kv_json_set(json, "mismatches", json_integer(stats->mismatches));
    kv_json_set(json, "undefined", json_integer(stats->undefined));
    kv_json_set(json, "max_ulp", kv_json_real(stats->max_ulp));
    kv_json_set(json, "max_abs_error", kv_json_real(stats->max_abs_error));
    kv_json_set(json, "max_rel_error", kv_json_real(stats->max_rel_error));
    kv_json_set(json, "rmse", rounded(stats->rmse));
    kv_json_set(json, "mean_signed_ulp", rounded(stats->mean_signed_ulp));
    kv_json_set(json, "bias", rounded(stats->bias));
    kv_json_set(json, "limit_used", rounded(stats->limit_used));
    kv_json_set(json, "ulp_histogram", histogram_json(stats));
    kv_json_set(json, "by_class", by_class_json(stats));
    if (stats->mismatches > 0 && stats->map_cells > 0)
        kv_json_set(json, "mismatch_map", kv_json_integers(stats->mismatch_map, stats->map_cells));
}

static json_t *test_json(double p_value) {
    return isnan(p_value) ? NULL : json_pack("{so}", "p_value", kv_json_real(p_value));
}

static json_t *cdf_json(const kv_sample_stats *sample) {
    json_t *points = sample->cdf_count ? json_array() : NULL;
    for (int i = 0; i < sample->cdf_count; i++)
        json_array_append_new(points, json_pack("[ooo]", rounded(sample->cdf[i].x),
                                                rounded(sample->cdf[i].empirical),
                                                rounded(sample->cdf[i].expected)));
    return points;
}

static void set_moment(json_t *json, const char *name, double value) {
    if (!isnan(value))
        kv_json_set(json, name, kv_json_real(value));
}

static void describe_sample(json_t *json, const kv_sample_stats *sample) {
    kv_json_set(json, "outside_support", json_integer(sample->outside_support));
    if (!isnan(sample->ks.p_value))
        kv_json_set(json, "ks",
                    json_pack("{so so sI}", "statistic", kv_json_real(sample->ks.statistic),
                              "p_value", kv_json_real(sample->ks.p_value), "n",
                              (json_int_t)sample->ks.n));
    kv_json_set(json, "tails", test_json(sample->tails_p_value));
    kv_json_set(json, "independence", test_json(sample->independence_p_value));
    kv_json_set(json, "seeding", test_json(sample->seeding_p_value));
    set_moment(json, "mean", sample->mean);
    set_moment(json, "expected_mean", sample->expected_mean);
    set_moment(json, "variance", sample->variance);
    set_moment(json, "expected_variance", sample->expected_variance);
    kv_json_set(json, "cdf", cdf_json(sample));
}

static json_t *stats_json(const kv_spec *spec, const kv_result *result) {
    json_t *json = json_pack("{sI}", "elements", (json_int_t)result->stats.elements);
    if (spec->op->kind != KV_SAMPLER)
        describe_values(json, &result->stats);
    else if (result->sample.present)
        describe_sample(json, &result->sample);
    return json;
}

static json_t *element_json(const kv_worst *worst) {
    json_t *json = json_pack("{so}", "index", kv_json_shape(&worst->index));
    kv_json_set(json, "inputs", kv_json_numbers(worst->inputs, worst->input_count));
    kv_json_set(json, "expected", kv_json_number(worst->expected));
    kv_json_set(json, "actual", kv_json_number(worst->actual));
    kv_json_set(json, "ulp", kv_json_real(worst->ulp));
    kv_json_set(json, "wrong", json_boolean(worst->wrong));
    return json;
}

static void describe_findings(json_t *json, const kv_spec *spec, const kv_result *result) {
    json_t *worst = json_array(), *diagnoses = json_array();
    for (int i = 0; i < result->worst_count; i++)
        json_array_append_new(worst, element_json(&result->worst[i]));
    for (int i = 0; i < result->diagnosis_count; i++)
        json_array_append_new(diagnoses,
                              json_pack("{ss so}", "kind", result->diagnoses[i].kind, "detail",
                                        kv_json_text(result->diagnoses[i].detail)));
    kv_json_set(json, "checks", checks_json(result));
    kv_json_set(json, "stats", stats_json(spec, result));
    kv_json_set(json, "worst", worst);
    kv_json_set(json, "diagnosis", diagnoses);
}

static json_t *failure_json(const kv_failure *failure) {
    json_t *json = json_object();
    kv_json_set(json, "probe", failure->probe < 0 ? json_null() : json_integer(failure->probe));
    kv_json_set(json, "summary", kv_json_text(failure->result.summary));
    kv_json_set(json, "spec", kv_spec_json(&failure->spec));
    describe_findings(json, &failure->spec, &failure->result);
    return json;
}

static void describe_plan(json_t *json, const kv_result *result) {
    json_t *probes = json_object(), *failures = json_array();
    for (kv_verdict verdict = KV_NO_VERDICT; verdict < KV_VERDICT_END; verdict++)
        kv_json_set(probes, verdict ? kv_verdict_names[verdict] : "total",
                    json_integer(result->probes[verdict]));
    for (int i = 0; i < result->failure_count; i++)
        json_array_append_new(failures, failure_json(&result->failures[i]));
    kv_json_set(json, "probes", probes);
    kv_json_set(json, "failures", failures);
}

static json_t *timing_json(const kv_result *result) {
    json_t *timing = json_object();
    uint64_t ns = result->device_ns ? result->device_ns : result->kernel_ns;
    if (result->kernel_ns)
        kv_json_set(timing, "kernel_ns", kv_json_unsigned(result->kernel_ns));
    if (result->device_ns)
        kv_json_set(timing, "device_ns", kv_json_unsigned(result->device_ns));
    kv_json_set(timing, "total_ns", kv_json_unsigned(result->total_ns));
    if (ns)
        kv_json_set(timing, "gb_per_s", rounded((double)result->bytes_moved / (double)ns));
    return timing;
}

void kv_result_describe(json_t *document, const kv_spec *spec, const kv_result *result) {
    kv_json_set(document, "limits", kv_limits_json(&result->limits));
    kv_json_set(document, "passes_under",
                kv_json_names(result->passes_under, kv_rule_names, KV_RULE_END));
    describe_findings(document, spec, result);
    if (spec->plan)
        describe_plan(document, result);
    kv_json_set(document, "timing", timing_json(result));
    if (result->log && *result->log)
        kv_json_set(document, "log", kv_json_text(result->log));
}
