#include "daemon/judge/compare/trends.h"

#include "kernels/tensor/bits.h"

#include <math.h>

static const double pto_zero = 1e-6;

bool kv_limits_have_trends(const kv_limits *limits) {
    return limits->max_bias.given || limits->mean_relative.given || limits->max_false_zeros.given;
}

KV_INLINE bool is_inexact(double size, double expected, double min_normal) {
    return (expected != size) & (size >= min_normal) & (expected < INFINITY);
}

KV_HOT static int64_t count_inexact(const kv_reference_block *block, const double *expected,
                                    double min_normal) {
    int64_t inexact = 0;
    for (int64_t i = 0; i < block->count; i++)
        inexact += is_inexact(fabs(block->high[i]), fabs(expected[i]), min_normal);
    return inexact;
}

/* Over inexact elements at most one step from the expected value: an error that only an absolute
 * floor allows would swamp the mean. A row's elements share their error, so a step that the row's
 * bound explains isn't a lean. */
KV_HOT static void tally_bias(const kv_comparison *comparison, const kv_reference_block *block,
                              const double *actuals, const double *expecteds, kv_tally *tally) {
    static const double no_bound[KV_BLOCK];
    const kv_dtype_traits *traits = &kv_dtypes[comparison->output.dtype];
    const double *bound =
        block->bound && comparison->limits.derived_bound ? block->bound : no_bound;
    int64_t counted = 0, outward = 0;
    for (int64_t i = 0; i < block->count; i++) {
        double expected = fabs(expecteds[i]), actual = fabs(actuals[i]),
               size = fabs(block->high[i]);
        bool counts = is_inexact(size, expected, traits->min_normal) &
                      (fabs(actual - expected) <= kv_binade(size) * traits->epsilon);
        counted += counts;
        bool leans = counts & (fabs(actual - size) > bound[i]);
        outward += (leans & (actual > expected)) - (leans & (actual < expected));
    }
    tally->bias_count += counted;
    tally->bias_sum += (double)outward;
}

static void tally_named_sums(const double *actual, const double *expected, int64_t count,
                             kv_tally *tally) {
    for (int64_t i = 0; i < count; i++) {
        double relative = fabs(actual[i] - expected[i]) / (fabs(expected[i]) + 1e-7);
        tally->relative_sum += isfinite(relative) ? relative : 0;
        tally->false_zeros += fabs(actual[i]) <= pto_zero && fabs(expected[i]) > pto_zero;
    }
}

void kv_tally_trends(const kv_comparison *comparison, const kv_reference_block *block,
                     const double *actual, const double *expected, kv_tally *tally) {
    const kv_limits *limits = &comparison->limits;
    if (actual == expected) {
        if (limits->max_bias.given)
            tally->bias_count +=
                count_inexact(block, expected, kv_dtypes[comparison->output.dtype].min_normal);
        return;
    }
    if (limits->max_bias.given)
        tally_bias(comparison, block, actual, expected, tally);
    if (limits->mean_relative.given || limits->max_false_zeros.given)
        tally_named_sums(actual, expected, block->count, tally);
}
