#include "daemon/judge/bench/estimate.h"

#include "daemon/base/sort.h"
#include "daemon/definition/shapes.h"
#include "daemon/judge/explain/summary.h"
#include "daemon/stats/counts.h"

#include <math.h>

static const double confidence = 0.99, stable_share = 0.01;

/* Of the values, or of their ratios to `divisors`. */
static kv_median estimate(const uint64_t *values, const uint64_t *divisors, int count) {
    double sorted[KV_MOST_ROUNDS];
    for (int i = 0; i < count; i++)
        sorted[i] = (double)values[i] / (divisors ? fmax((double)divisors[i], 1) : 1);
    kv_sort_reals(sorted, (size_t)count);
    int outside = (count - 1) / 2; /* values beyond each end */
    while (outside > 0 && 2 * kv_binomial_at_least(count - outside, count, 0.5) > 1 - confidence)
        outside--;
    return (kv_median){(sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[outside],
                       sorted[count - 1 - outside]};
}

static bool is_narrow(kv_median figure) {
    return figure.high - figure.low <= 2 * stable_share * figure.median;
}

static bool has_device_times(const kv_times *times) {
    for (int i = 0; i < times->count; i++)
        if (!times->device_ns[i])
            return false;
    return true;
}

kv_timing kv_timing_of(const kv_times *times, const kv_times *baseline) {
    kv_timing timing = {.calls = times->count,
                        .on_device = has_device_times(times) && has_device_times(baseline)};
    const uint64_t *own = timing.on_device ? times->device_ns : times->kernel_ns;
    const uint64_t *other = timing.on_device ? baseline->device_ns : baseline->kernel_ns;
    timing.ns = estimate(own, NULL, times->count);
    if (baseline->count) {
        timing.baseline_ns = estimate(other, NULL, times->count);
        timing.speedup = estimate(other, own, times->count);
    }
    timing.stable = is_narrow(timing.ns) && is_narrow(timing.speedup);
    return timing;
}

/* Two for each term of a product. An op without one counts its largest tensor's elements. */
static double flops_of(const kv_spec *spec) {
    const kv_signature *signature = spec->op->signature;
    const kv_shape *first = &spec->tensors->shape;
    double terms = 0;
    if (spec->op->steps)
        terms = kv_product_terms_of_case(spec);
    else if (signature->inputs.count > 1 && signature->inputs.at[1].dtype == KV_FACTOR)
        terms = (double)kv_shape_elements(&spec->outputs->shape) *
                (double)first->extents[first->rank - 1];
    return terms > 0 ? 2 * terms : (double)kv_spec_elements(spec);
}

static void summarise(const kv_spec *spec, kv_result *result) {
    const kv_timing *timing = &result->timing;
    int step = (timing->ns.median >= 1e6) + (timing->ns.median >= 1e9);
    double unit = pow(1000, step + 1);
    kv_summary_add(result, "; a call takes %.4g %s (%.4g to %.4g)", timing->ns.median / unit,
                   (const char *[]){"us", "ms", "s"}[step], timing->ns.low / unit,
                   timing->ns.high / unit);
    if (timing->speedup.median > 0)
        kv_summary_add(result, ", a speedup of %.3g (%.3g to %.3g) on %s", timing->speedup.median,
                       timing->speedup.low, timing->speedup.high, spec->baseline);
}

void kv_timing_report(const kv_spec *spec, const kv_times *times, const kv_times *baseline,
                      int judged, kv_result *result) {
    result->timing = kv_timing_of(times, baseline);
    result->timing.judged = judged;
    result->timing.flops = flops_of(spec);
    result->kernel_ns = (uint64_t)estimate(times->kernel_ns, NULL, times->count).median;
    if (has_device_times(times))
        result->device_ns = (uint64_t)estimate(times->device_ns, NULL, times->count).median;
    summarise(spec, result);
}
