/* What judging found, as JSON. Every job's is stored, so what says nothing is left out. Figures
 * that describe are rounded, and those that are held against a limit keep every digit. */
#include "daemon/wire/document.h"
#include "daemon/wire/parts.h"

#include <math.h>

static void write_checks(kv_writer *out, const kv_result *result) {
    kv_begin_object(out, "checks");
    for (kv_check check = 0; check < KV_CHECK_END; check++)
        if (result->checks[check])
            kv_write_text(out, kv_check_names[check], kv_outcome_names[result->checks[check]]);
    kv_end_object(out);
}

static void write_by_class(kv_writer *out, const kv_value_stats *stats) {
    kv_begin_object(out, "by_class");
    for (int i = KV_CLASS_TYPICAL; i < KV_ELEMENT_CLASS_END; i++) {
        if (stats->by_class[i].elements == 0)
            continue;
        kv_begin_object(out, kv_class_names[i]);
        kv_write_integer(out, "elements", stats->by_class[i].elements);
        kv_write_integer(out, "mismatches", stats->by_class[i].mismatches);
        kv_end_object(out);
    }
    kv_end_object(out);
}

static void write_histogram(kv_writer *out, const kv_value_stats *stats) {
    kv_begin_list(out, "ulp_histogram");
    for (int bin = 0; bin < KV_ULP_BINS; bin++) {
        if (stats->ulp_histogram[bin] == 0)
            continue;
        kv_begin_object(out, NULL);
        kv_write_real(out, "up_to", kv_ulp_bin_edges[bin]);
        kv_write_integer(out, "count", stats->ulp_histogram[bin]);
        kv_end_object(out);
    }
    kv_end_list(out);
}

static void write_pool(kv_writer *out, const kv_pooled *pool) {
    if (pool->count == 0)
        return;
    kv_begin_object(out, "pooled");
    kv_write_rounded(out, "rms", kv_pooled_rms(pool));
    kv_write_rounded(out, "rms_limit", pool->limits.rms);
    kv_write_rounded(out, "bias", kv_pooled_bias(pool));
    if (isfinite(pool->limits.bias))
        kv_write_rounded(out, "bias_limit", pool->limits.bias);
    kv_end_object(out);
}

static void write_error_map(kv_writer *out, const kv_error_map *map) {
    kv_begin_object(out, "error_map");
    for (int side = 0; side < 2; side++) {
        kv_begin_object(out, side ? "columns" : "rows");
        kv_write_text(out, "axis", map->sides[side].axis);
        kv_write_integer(out, "step", map->sides[side].width);
        kv_end_object(out);
    }
    kv_begin_list(out, "cells");
    for (int i = 0; i < map->sides[0].cells; i++) {
        kv_begin_list(out, NULL);
        for (int j = 0; j < map->sides[1].cells; j++)
            kv_write_integer(out, NULL, map->cells[i][j]);
        kv_end_list(out);
    }
    kv_end_list(out);
    kv_end_object(out);
}

static void write_value_stats(kv_writer *out, const kv_value_stats *stats) {
    kv_write_integer(out, "mismatches", stats->mismatches);
    kv_write_integer(out, "undefined", stats->undefined);
    kv_write_real(out, "max_ulp", stats->max_ulp);
    kv_write_real(out, "max_abs_error", stats->max_abs_error);
    kv_write_real(out, "max_rel_error", stats->max_rel_error);
    kv_write_rounded(out, "rmse", stats->rmse);
    kv_write_rounded(out, "mean_signed_ulp", stats->mean_signed_ulp);
    kv_write_rounded(out, "bias", stats->bias);
    kv_write_rounded(out, "limit_used", stats->limit_used);
    write_pool(out, &stats->pool);
    write_histogram(out, stats);
    write_by_class(out, stats);
    if (stats->mismatches > 0 && stats->map_cells > 0)
        kv_write_integers(out, "mismatch_map", stats->mismatch_map, stats->map_cells);
}

static void write_if_measured(kv_writer *out, const char *key, double value) {
    if (!isnan(value))
        kv_write_real(out, key, value);
}

static void write_test(kv_writer *out, const char *key, double p_value) {
    size_t place = kv_begin_object(out, key);
    write_if_measured(out, "p_value", p_value);
    kv_end_or_omit_object(out, place);
}

static void write_ks(kv_writer *out, const kv_sample_stats *sample) {
    kv_begin_object(out, "ks");
    kv_write_real(out, "statistic", sample->ks.statistic);
    kv_write_real(out, "p_value", sample->ks.p_value);
    kv_write_integer(out, "n", sample->ks.n);
    kv_end_object(out);
}

static void write_cdf(kv_writer *out, const kv_sample_stats *sample) {
    kv_begin_list(out, "cdf");
    for (int i = 0; i < sample->cdf_count; i++) {
        kv_begin_list(out, NULL);
        kv_write_rounded(out, NULL, sample->cdf[i].x);
        kv_write_rounded(out, NULL, sample->cdf[i].empirical);
        kv_write_rounded(out, NULL, sample->cdf[i].expected);
        kv_end_list(out);
    }
    kv_end_list(out);
}

static void write_sample_stats(kv_writer *out, const kv_sample_stats *sample) {
    kv_write_integer(out, "outside_support", sample->outside_support);
    if (!isnan(sample->ks.p_value))
        write_ks(out, sample);
    write_test(out, "tails", sample->tails_p_value);
    write_test(out, "independence", sample->independence_p_value);
    write_test(out, "seeding", sample->seeding_p_value);
    write_if_measured(out, "mean", sample->mean);
    write_if_measured(out, "expected_mean", sample->expected_mean);
    write_if_measured(out, "variance", sample->variance);
    write_if_measured(out, "expected_variance", sample->expected_variance);
    if (sample->cdf_count)
        write_cdf(out, sample);
}

static void write_stats(kv_writer *out, const kv_spec *spec, const kv_result *result) {
    kv_begin_object(out, "stats");
    kv_write_integer(out, "elements", result->stats.elements);
    if (!spec->op->sampler)
        write_value_stats(out, &result->stats);
    else if (result->sample.present)
        write_sample_stats(out, &result->sample);
    if (result->error_map.sides->cells)
        write_error_map(out, &result->error_map);
    kv_end_object(out);
}

static void write_worst(kv_writer *out, const kv_result *result) {
    kv_begin_list(out, "worst");
    for (const kv_worst *each = result->worst; each < result->worst + result->worst_count; each++) {
        kv_begin_object(out, NULL);
        kv_write_shape(out, "index", &each->index);
        kv_write_numbers(out, "inputs", each->inputs, each->input_count);
        kv_write_number(out, "expected", each->expected);
        kv_write_number(out, "actual", each->actual);
        kv_write_real(out, "ulp", each->ulp);
        kv_write_flag(out, "wrong", each->wrong);
        kv_end_object(out);
    }
    kv_end_list(out);
}

static void write_outputs(kv_writer *out, const kv_spec *spec, const kv_result *result) {
    kv_write_integer(out, "shown_output", result->shown_output);
    kv_begin_list(out, "outputs");
    for (int j = 0; j < spec->output_count; j++) {
        kv_begin_object(out, NULL);
        kv_write_text(out, "name", spec->op->signature->outputs.at[j].name);
        kv_write_integer(out, "elements", result->outputs[j].elements);
        kv_write_integer(out, "mismatches", result->outputs[j].mismatches);
        kv_write_real(out, "max_ulp", result->outputs[j].max_ulp);
        kv_write_rounded(out, "limit_used", result->outputs[j].limit_used);
        write_pool(out, &result->outputs[j].pool);
        kv_end_object(out);
    }
    kv_end_list(out);
}

static void write_findings(kv_writer *out, const kv_spec *spec, const kv_result *result) {
    write_checks(out, result);
    write_stats(out, spec, result);
    if (spec->output_count > 1)
        write_outputs(out, spec, result);
    write_worst(out, result);
    kv_begin_list(out, "diagnosis");
    for (int i = 0; i < result->diagnosis_count; i++) {
        kv_begin_object(out, NULL);
        kv_write_text(out, "kind", result->diagnoses[i].kind);
        kv_write_text(out, "detail", result->diagnoses[i].detail);
        kv_end_object(out);
    }
    kv_end_list(out);
}

static void write_failure(kv_writer *out, const kv_failure *failure) {
    kv_begin_object(out, NULL);
    if (failure->probe < 0)
        kv_write_text(out, "probe", NULL);
    else
        kv_write_integer(out, "probe", failure->probe);
    kv_write_text(out, "summary", failure->result.summary);
    kv_write_spec(out, "spec", &failure->spec);
    write_findings(out, &failure->spec, &failure->result);
    kv_end_object(out);
}

static void write_smallest(kv_writer *out, const kv_failure *failure) {
    kv_begin_object(out, "smallest");
    kv_write_text(out, "summary", failure->result.summary);
    kv_write_spec(out, "spec", &failure->spec);
    kv_end_object(out);
}

static void write_untried(kv_writer *out, const kv_offer *offer) {
    char all[KV_SUMMARY_SIZE] = "";
    kv_offer_describe(offer, all, sizeof all);
    if (!*all)
        return;
    kv_begin_list(out, "untried");
    for (int i = 0; i < kv_offer_limit_count(offer); i++) {
        char text[KV_SUMMARY_SIZE] = "";
        if (*kv_offer_limit(offer, i).text)
            kv_text_append(text, sizeof text, "anything but %s", kv_offer_limit(offer, i).text);
        kv_write_known(out, NULL, text);
    }
    kv_end_list(out);
}

static void write_plan(kv_writer *out, const kv_spec *spec, const kv_result *result) {
    write_untried(out, &spec->offer);
    if (result->suggested) {
        kv_begin_object(out, "suggested");
        kv_write_offer(out, result->suggested);
        kv_end_object(out);
    }
    kv_begin_object(out, "probes");
    for (kv_verdict verdict = KV_NO_VERDICT; verdict < KV_VERDICT_END; verdict++)
        kv_write_integer(out, verdict ? kv_verdict_names[verdict] : "total",
                         result->probes[verdict]);
    kv_end_object(out);
    kv_begin_list(out, "failures");
    for (int i = 0; i < result->failure_count; i++)
        write_failure(out, &result->failures[i]);
    kv_end_list(out);
}

static void write_estimate(kv_writer *out, const char *key, const char *interval_key,
                           kv_median figure) {
    kv_write_rounded(out, key, figure.median);
    kv_begin_list(out, interval_key);
    kv_write_rounded(out, NULL, figure.low);
    kv_write_rounded(out, NULL, figure.high);
    kv_end_list(out);
}

static void write_bench(kv_writer *out, const kv_timing *timing) {
    kv_write_rounded(out, "flop_per_s", 1e9 * timing->flops / fmax(timing->ns.median, 1));
    write_estimate(out, "median_ns", "interval_ns", timing->ns);
    kv_write_text(out, "clock", timing->on_device ? "device" : "host");
    kv_write_integer(out, "calls", timing->calls);
    kv_write_integer(out, "judged_calls", timing->judged);
    kv_write_flag(out, "stable", timing->stable);
    if (timing->speedup.median == 0)
        return;
    write_estimate(out, "baseline_median_ns", "baseline_interval_ns", timing->baseline_ns);
    write_estimate(out, "speedup", "speedup_interval", timing->speedup);
}

static void write_timing(kv_writer *out, const kv_result *result) {
    uint64_t ns = result->device_ns ? result->device_ns : result->kernel_ns;
    ns = result->timing.calls ? (uint64_t)result->timing.ns.median : ns;
    kv_begin_object(out, "timing");
    if (result->kernel_ns)
        kv_write_unsigned(out, "kernel_ns", result->kernel_ns);
    if (result->device_ns)
        kv_write_unsigned(out, "device_ns", result->device_ns);
    kv_write_unsigned(out, "total_ns", result->total_ns);
    if (ns && result->bytes_moved)
        kv_write_rounded(out, "gb_per_s", (double)result->bytes_moved / (double)ns);
    if (result->timing.calls)
        write_bench(out, &result->timing);
    kv_end_object(out);
}

void kv_write_result(kv_writer *out, const kv_spec *spec, const kv_result *result) {
    kv_write_limits(out, "limits", &result->limits);
    kv_write_names(out, "passes_under", result->passes_under, kv_rule_names, KV_RULE_END);
    write_findings(out, spec, result);
    if (spec->plan)
        write_plan(out, spec, result);
    if (result->failure_count)
        write_smallest(out, result->failures);
    write_timing(out, result);
    kv_write_known(out, "log", result->log);
}
