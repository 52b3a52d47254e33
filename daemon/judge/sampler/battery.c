#include "daemon/judge/sampler/battery.h"

#include "daemon/base/memory.h"
#include "daemon/judge/sampler/correlation.h"
#include "daemon/judge/sampler/misfit.h"
#include "daemon/judge/sampler/repeats.h"
#include "daemon/judge/sampler/support.h"
#include "daemon/judge/sampler/tails.h"

#include <math.h>
#include <stdlib.h>

struct kv_battery {
    const kv_op *op;
    kv_shape shape;
    kv_law law;
    kv_executor *executor;
    unsigned tests;
    double alpha; /* each test's share */

    /* What is kept of the first sample. */
    kv_histogram histogram;
    kv_traits traits;
    kv_repeats repeats;
};

/* The parts of the first sample's tests. One that didn't run has a p-value of 1. */
typedef struct {
    kv_census census;
    kv_finding support, ks, tails, ranges, repeat, correlation;
} findings;

/* The histogram is fine between the quantiles this far out. */
static const double histogram_reach = 0x1p-20;

uint64_t kv_battery_footprint(const kv_spec *spec) {
    int64_t n = kv_shape_elements(&spec->outputs->shape);
    uint64_t for_ks = kv_ks_footprint(n, spec->outputs->dtype);
    uint64_t afterwards = 2 * kv_traits_footprint(n) + kv_repeats_footprint(n);
    return kv_histogram_footprint(n) + (for_ks > afterwards ? for_ks : afterwards);
}

kv_battery *kv_battery_new(const kv_spec *spec, const kv_limits *limits, kv_executor *executor) {
    kv_battery *battery = kv_allocate(1, sizeof *battery);
    battery->op = spec->op;
    battery->shape = spec->outputs->shape;
    battery->law = kv_law_make(spec->op->sampler, spec->outputs->dtype, spec->params);
    battery->executor = executor;
    battery->tests = limits->tests ? limits->tests : KV_SAMPLER_TESTS;
    battery->alpha = limits->alpha.value / __builtin_popcount(battery->tests);
    return battery;
}

void kv_battery_free(kv_battery *battery) {
    if (!battery)
        return;
    kv_histogram_free(&battery->histogram);
    kv_traits_free(&battery->traits);
    kv_repeats_free(&battery->repeats);
    free(battery);
}

static bool runs(const kv_battery *battery, kv_check check) {
    return battery->tests >> check & 1;
}

/* For a test that makes up 1 / `parts` of its check. */
static bool fails(const kv_battery *battery, const kv_finding *finding, int parts) {
    return finding->p_value * parts <= battery->alpha;
}

static void set_check(kv_result *result, kv_check check, bool failed) {
    if (result->checks[check] != KV_FAILED)
        result->checks[check] = failed ? KV_FAILED : KV_PASSED;
}

/* Sets a check of two parts, and gives its p-value. */
static double conclude(const kv_battery *battery, kv_check check, const kv_finding *a,
                       const kv_finding *b, kv_result *result) {
    set_check(result, check, fails(battery, a, 2) || fails(battery, b, 2));
    return kv_smallest_of(fmin(a->p_value, b->p_value), 2);
}

static void diagnose(kv_result *result, const kv_finding *finding) {
    kv_result_diagnose(result, finding->kind, "%s", finding->detail);
}

static bool give_up(const kv_battery *battery, kv_error *error) {
    bool cancelled = battery->executor->is_cancelled(battery->executor);
    return kv_fail(error, KV_UNAVAILABLE,
                   cancelled ? "cancelled" : "out of memory for the KS test");
}

/* Both seeds' samples take this test, which doubles the odds of meeting a rare infinity. */
static kv_finding test_support(const kv_battery *battery, const kv_draws *draws,
                               const kv_census *census, kv_result *result) {
    kv_finding finding = kv_support_test(draws, census);
    bool failed = fails(battery, &finding, 2);
    set_check(result, KV_CHECK_SUPPORT, failed);
    if (failed) {
        result->sample.outside_support =
            census->outside ? census->outside : census->infinities[0] + census->infinities[1];
        kv_support_locate(draws, census, &finding, result, &battery->shape);
    }
    return finding;
}

static void trace_cdf(const kv_draws *draws, const kv_histogram *histogram,
                      kv_sample_stats *stats) {
    const kv_bucket *previous = NULL;
    for (int i = 0; i < KV_CDF_POINTS; i++) {
        int64_t key = kv_law_quantile(draws->law, (i + 0.5) / KV_CDF_POINTS, false);
        const kv_bucket *bucket = &histogram->buckets[kv_histogram_find(histogram, key)];
        double x = kv_law_value(draws->law, bucket->last).real;
        if (bucket == previous || !isfinite(x))
            continue;
        int point = stats->cdf_count++;
        stats->cdf[point].x = x;
        stats->cdf[point].empirical = (double)bucket->at_most / (double)draws->count;
        stats->cdf[point].expected = kv_law_nominal_tail(draws->law, bucket->last, false);
        previous = bucket;
    }
}

static bool test_ks(const kv_battery *battery, const kv_draws *draws, findings *found,
                    kv_result *result) {
    kv_gap gap;
    if (!kv_ks_measure(draws, &battery->histogram, &gap))
        return false;
    /* A NaN has no rank, and must not slip through a job that runs this test alone. */
    found->ks =
        found->census.nans ? kv_support_test(draws, &found->census) : kv_misfit_gap(draws, gap);
    result->sample.ks.statistic = gap.statistic;
    result->sample.ks.p_value = found->ks.p_value;
    set_check(result, KV_CHECK_KS, fails(battery, &found->ks, 1));
    return true;
}

/* Bits share the ranges' part of the check, so that its chance of a false alarm stays the same. */
static kv_finding test_frequencies(const kv_battery *battery, const kv_draws *draws) {
    kv_finding ranges = kv_ranges_test(draws, &battery->histogram);
    if (!draws->law->sampler->counts_from_low)
        return ranges;
    kv_finding bits = kv_bits_test(draws), worse = bits.p_value < ranges.p_value ? bits : ranges;
    worse.p_value = kv_smallest_of(worse.p_value, 2);
    return worse;
}

static bool test_distribution(kv_battery *battery, const kv_draws *draws, findings *found,
                              kv_result *result) {
    const kv_law *law = draws->law;
    if (!kv_census_take(draws, true, &found->census) ||
        !kv_histogram_fill(&battery->histogram, draws, kv_law_quantile(law, histogram_reach, false),
                           kv_law_quantile(law, histogram_reach, true)))
        return false;
    result->sample.mean = found->census.moments.mean;
    result->sample.variance = found->census.moments.variance;
    trace_cdf(draws, &battery->histogram, &result->sample);
    if (runs(battery, KV_CHECK_SUPPORT))
        found->support = test_support(battery, draws, &found->census, result);
    if (runs(battery, KV_CHECK_TAILS)) {
        found->tails = kv_tails_test(draws, &found->census);
        found->ranges = test_frequencies(battery, draws);
        result->sample.tails_p_value =
            conclude(battery, KV_CHECK_TAILS, &found->tails, &found->ranges, result);
    }
    return !runs(battery, KV_CHECK_KS) || test_ks(battery, draws, found, result);
}

static bool strays_from_law(const kv_result *result) {
    return result->checks[KV_CHECK_SUPPORT] == KV_FAILED ||
           result->checks[KV_CHECK_KS] == KV_FAILED || result->checks[KV_CHECK_TAILS] == KV_FAILED;
}

static bool test_order(kv_battery *battery, const kv_draws *draws, findings *found,
                       kv_result *result) {
    if (!runs(battery, KV_CHECK_INDEPENDENCE) && !runs(battery, KV_CHECK_SEEDING))
        return true;
    kv_finding repeat;
    battery->repeats.observed = strays_from_law(result) ? &battery->histogram : NULL;
    if (!kv_traits_read(&battery->traits, draws) ||
        !kv_repeats_test(&battery->repeats, draws, &repeat))
        return false;
    if (!runs(battery, KV_CHECK_INDEPENDENCE) || draws->count < 2)
        return true;
    found->repeat = repeat;
    found->correlation =
        kv_serial_correlation_test(&battery->traits, &battery->shape, battery->executor);
    result->sample.independence_p_value =
        conclude(battery, KV_CHECK_INDEPENDENCE, &found->repeat, &found->correlation, result);
    return !battery->executor->is_cancelled(battery->executor);
}

/* One fault fails several tests, so this gives only the finding that comes nearest to its cause. */
static kv_finding explain_distribution(const kv_battery *battery, const kv_draws *draws,
                                       const findings *found) {
    const kv_census *census = &found->census;
    bool unsupported = fails(battery, &found->support, 2),
         misshapen = fails(battery, &found->ks, 1);
    if (census->nans && (unsupported || misshapen))
        return unsupported ? found->support : found->ks;
    if (census->least == census->most && draws->count > 2 && !draws->law->sampler->discrete)
        return kv_finding_make(0, "stuck_value", "every finite draw is %g", census->least);
    if (unsupported && census->outside == census->at_excluded_bound)
        return found->support;
    kv_finding parameters = kv_misfit_parameters(battery->op, draws);
    if (parameters.kind)
        return parameters;
    if (unsupported)
        return found->support;
    bool tail_wrong = fails(battery, &found->tails, 2);
    if (misshapen && !(tail_wrong && kv_finding_is(&found->tails, "missing_tail")))
        return found->ks;
    return tail_wrong ? found->tails : found->ranges;
}

static void explain(const kv_battery *battery, const kv_draws *draws, const findings *found,
                    kv_result *result) {
    /* Repeats leave fewer distinct draws than the other tests count on, and so fail them too. */
    bool repeats = fails(battery, &found->repeat, 2);
    bool correlated = fails(battery, &found->correlation, 2);
    if (fails(battery, &found->support, 2) || (strays_from_law(result) && !repeats)) {
        kv_finding cause = explain_distribution(battery, draws, found);
        diagnose(result, &cause);
    }
    if (correlated && (!repeats || kv_finding_is(&found->correlation, "sorted")))
        diagnose(result, &found->correlation);
    else if (repeats)
        diagnose(result, &found->repeat);
}

static kv_sample_stats blank_stats(const kv_draws *draws) {
    kv_moments expected = draws->law->sampler->moments(draws->law->params);
    return (kv_sample_stats){.present = true,
                             .ks = {NAN, NAN, draws->count},
                             .tails_p_value = NAN,
                             .independence_p_value = NAN,
                             .seeding_p_value = NAN,
                             .mean = NAN,
                             .expected_mean = expected.mean,
                             .variance = NAN,
                             .expected_variance = expected.variance};
}

bool kv_battery_judge(kv_battery *battery, const kv_view *sample, kv_result *result,
                      kv_error *error) {
    kv_draws draws = kv_draws_make(&battery->law, sample, battery->executor);
    result->sample = blank_stats(&draws);
    if (draws.count == 0)
        return true;
    findings found;
    found.support = found.ks = found.tails = found.ranges = found.repeat = found.correlation =
        (kv_finding){.p_value = 1};
    if (!test_distribution(battery, &draws, &found, result) ||
        !test_order(battery, &draws, &found, result))
        return give_up(battery, error);
    explain(battery, &draws, &found, result);
    return true;
}

static bool test_next_support(const kv_battery *battery, const kv_draws *draws, kv_result *result) {
    kv_census census;
    if (result->checks[KV_CHECK_SUPPORT] != KV_PASSED)
        return true;
    if (!kv_census_take(draws, false, &census))
        return false;
    kv_finding finding = test_support(battery, draws, &census, result);
    if (fails(battery, &finding, 2))
        kv_result_diagnose(result, finding.kind, "with the next seed, %s", finding.detail);
    return true;
}

static bool test_seeding(const kv_battery *battery, const kv_draws *draws, kv_result *result) {
    kv_traits traits;
    kv_finding repeat, correlation;
    bool done = kv_traits_read(&traits, draws);
    correlation = kv_seed_correlation_test(&battery->traits, &traits, battery->executor);
    kv_traits_free(&traits);
    if (!done || !kv_repeats_test_next_seed(&battery->repeats, draws, &repeat))
        return false;
    result->sample.seeding_p_value =
        conclude(battery, KV_CHECK_SEEDING, &repeat, &correlation, result);
    if (fails(battery, &repeat, 2))
        diagnose(result, &repeat);
    else if (fails(battery, &correlation, 2))
        diagnose(result, &correlation);
    return true;
}

bool kv_battery_judge_next_seed(kv_battery *battery, const kv_view *sample, kv_result *result,
                                kv_error *error) {
    kv_draws draws = kv_draws_make(&battery->law, sample, battery->executor);
    if (draws.count == 0 || !runs(battery, KV_CHECK_SEEDING))
        return true;
    return (test_next_support(battery, &draws, result) && test_seeding(battery, &draws, result)) ||
           give_up(battery, error);
}
