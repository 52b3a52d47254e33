#include "daemon/judge/compare/sieve.h"

#include "daemon/judge/compare/lanes.h"
#include "daemon/judge/compare/trends.h"
#include "kernels/tensor/convert.h"

#include <math.h>

/* What it takes to round a block's screen. */
typedef struct {
    kv_dtype dtype;
    int64_t count;
    const void *output;
    double *room;
} rounding;

/* A block, and its limits in the form that the loop wants. */
typedef struct {
    int64_t count; /* whole vectors only */
    const double *actual, *high, *low, *doubt, *bound;
    const double *expected; /* NULL until round_screen */
    rounding rounding;
    double min_normal, max_finite, epsilon;
    double ulp, atol, rtol, relative_doubt, least_doubt;
    bool rounds_right, signed_zero, is_named_rule;
} block_terms;

typedef struct {
    reals max_ulp, max_abs, max_rel, limit_used, squares, signed_ulps;
    masks settled, measured, above_half;
} lane_sums;

/* The expected values, worked out when first wanted: `actual` itself, if that is what they are. */
static const double *round_screen(block_terms *in) {
    const rounding *how = &in->rounding;
    if (in->expected)
        return in->expected;
    uint64_t rounded[KV_BLOCK];
    kv_narrow_reals(how->dtype, in->high, how->count, rounded);
    if (memcmp(rounded, how->output, (size_t)how->count * kv_dtypes[how->dtype].size) == 0)
        return in->expected = in->actual;
    kv_widen_reals(how->dtype, rounded, how->count, how->room);
    return in->expected = how->room;
}

/* `plain` is the common case, with a limit in ULPs alone and a screen of one double. An element is
 * settled if it passes even when the exact result is as far off as the doubt allows, or lies across
 * a power of two, where ULPs halve. */
KV_INLINE void sieve_vector(const block_terms *in, int64_t i, bool plain, lane_sums *sums,
                            double *ulps) {
    reals actual = load(in->actual, i), high = load(in->high, i), expected = load(in->expected, i);
    reals size = magnitude(high),
          clamped = smaller(larger(size, splat(in->min_normal)), splat(in->max_finite));
    reals binade = binade_of(clamped), ulp = binade * in->epsilon;
    reals error = plain ? actual - high : (actual - high) - load_optional(in->low, i);
    reals doubt = size * in->relative_doubt;
    if (!plain)
        doubt += load_optional(in->doubt, i) + in->least_doubt;
    reals allowed = ulp * in->ulp, sure = ulp * (in->ulp > 0.5 ? in->ulp : 0.5);
    sure -= only((size - doubt <= binade) & (binade > in->min_normal), sure * 0.5);
    if (!plain) {
        reals other = in->atol + in->rtol * size, bound = load_optional(in->bound, i);
        allowed = larger(allowed, larger(other, bound));
        sure = larger(larger(sure, bound),
                      in->is_named_rule ? other * 0.98 - ulp : other * (1 - 0x1p-30));
    }
    masks finite = magnitude(expected) <= in->max_finite, equal = actual == expected;
    masks measured =
        finite & ((magnitude(error) + doubt < sure) | (equal & -(int64_t)in->rounds_right));
    masks overflows = equal & (size - doubt > in->max_finite + 0.5 * ulp),
          both_nan = is_nan(actual) & is_nan(expected);
    if (in->signed_zero)
        measured &= (actual != 0) | (((masks)actual ^ (masks)expected) >= 0);
    masks settled = measured | (~finite & (overflows | both_nan | (equal & (size == INFINITY))));

    error = only(measured, error);
    reals in_ulps = plain ? error * reciprocal_of(ulp) : error / ulp, distance = magnitude(in_ulps);
    *(reals *)(ulps + i) = distance + only(~settled, splat(KV_UNSETTLED));
    sums->max_ulp = larger(distance, sums->max_ulp);
    sums->max_abs = larger(magnitude(error), sums->max_abs);
    sums->max_rel = larger(only(size > 0, magnitude(error) / size), sums->max_rel);
    if (!plain)
        sums->limit_used = larger(only((allowed > 0) & (~equal | (magnitude(error) <= allowed)),
                                       magnitude(error) / allowed),
                                  sums->limit_used);
    sums->squares += error * error;
    sums->signed_ulps += in_ulps;
    sums->settled += settled;
    sums->measured += measured;
    sums->above_half += distance > 0.5;
}

/* Squares of float64 errors can leave a double's range. */
static long double sum_squares_widely(const block_terms *in, const double *ulps) {
    long double sum = 0;
    for (int64_t i = 0; i < in->count; i++)
        if (ulps[i] > 0) {
            long double error = ulps[i] * (long double)kv_ulp(KV_FLOAT64, in->high[i]);
            sum += error * error;
        }
    return sum;
}

KV_INLINE void count_histogram(const double *ulps, int64_t count, int64_t settled, int64_t above,
                               kv_value_stats *stats) {
    stats->ulp_histogram[0] += settled - above;
    for (int bin = 1; above > 0; bin++) {
        masks beyond = {0};
        for (int64_t i = 0; i < count; i += LANES)
            beyond += load(ulps, i) > kv_ulp_bin_edges[bin];
        stats->ulp_histogram[bin] += above - count_of(beyond);
        above = count_of(beyond);
    }
}

KV_INLINE void add_sums(const block_terms in, lane_sums sums, bool plain, kv_tally *tally,
                        kv_sieved *sieved) {
    kv_value_stats *stats = &tally->stats;
    double max_abs = largest_of(sums.max_abs, 0);
    sieved->unsettled -= count_of(sums.settled);
    sieved->max_ulp = largest_of(sums.max_ulp, 0);
    stats->max_ulp = largest_of(sums.max_ulp, stats->max_ulp);
    stats->max_abs_error = largest_of(sums.max_abs, stats->max_abs_error);
    stats->max_rel_error = largest_of(sums.max_rel, stats->max_rel_error);
    if (plain && in.ulp > 0)
        sums.limit_used = sums.max_ulp / kv_larger(in.ulp, 0.5);
    stats->limit_used = largest_of(sums.limit_used, stats->limit_used);
    tally->measured += count_of(sums.measured);
    tally->signed_ulps += sum_of(sums.signed_ulps);
    tally->squared_errors += !plain && max_abs > 0 && (max_abs > 1e140 || max_abs < 1e-140)
                                 ? sum_squares_widely(&in, sieved->ulps)
                                 : sum_of(sums.squares);
    count_histogram(sieved->ulps, in.count, count_of(sums.settled), count_of(sums.above_half),
                    stats);
}

KV_INLINE void sieve_block(const block_terms *given, bool plain, kv_tally *tally,
                           kv_sieved *sieved) {
    const block_terms in = *given;
    lane_sums sums = {0};
    for (int64_t i = 0; i < in.count; i += LANES)
        sieve_vector(&in, i, plain, &sums, sieved->ulps);
    add_sums(in, sums, plain, tally, sieved);
}

/* Most plain blocks are all finite, and all correctly rounded or well within the limit. This
 * measures one as if so, with no masks, and returns false if it wasn't. */
KV_HOT static bool sieve_ordinary(block_terms *given, kv_tally *tally, kv_sieved *sieved) {
    const block_terms in = *given;
    /* Powers of two multiply as their bits add, so one subtraction gives 1 / ulp. */
    const lane_bits per_ulp = (lane_bits)splat(1 / in.epsilon) + (lane_bits)splat(1);
    lane_sums sums = {.settled = {-in.count}, .measured = {-in.count}};
    for (int64_t i = 0; i < in.count; i += LANES) {
        reals high = load(in.high, i), error = load(in.actual, i) - high, size = magnitude(high);
        reals scale = (reals)(per_ulp - (lane_bits)binade_of(larger(size, splat(in.min_normal))));
        reals in_ulps = error * scale, distance = magnitude(in_ulps);
        *(reals *)(sieved->ulps + i) = distance;
        sums.max_ulp = larger(distance, sums.max_ulp);
        sums.max_abs = larger(magnitude(error), sums.max_abs);
        sums.max_rel = larger(magnitude(error) / size, sums.max_rel);
        sums.squares += error * error;
        sums.signed_ulps += in_ulps;
        sums.above_half += distance > 0.5;
    }
    if (!isfinite(sum_of(sums.signed_ulps) + sum_of(sums.max_rel)))
        return false;
    double furthest = largest_of(sums.max_ulp, 0) + 2 * in.relative_doubt / in.epsilon;
    bool is_well_within = !in.signed_zero && (furthest < 0.5 || 2 * furthest < in.ulp);
    if (!is_well_within && !((in.rounds_right || in.ulp >= 1) && round_screen(given) == in.actual))
        return false;
    add_sums(in, sums, true, tally, sieved);
    return true;
}

KV_HOT static void sieve_plain(const block_terms *in, kv_tally *tally, kv_sieved *sieved) {
    sieve_block(in, true, tally, sieved);
}

KV_HOT static void sieve_general(const block_terms *in, kv_tally *tally, kv_sieved *sieved) {
    sieve_block(in, false, tally, sieved);
}

static block_terms describe(const kv_comparison *comparison, const kv_reference_block *block,
                            const double *actual) {
    const kv_limits *limits = &comparison->limits;
    const kv_dtype_traits *traits = &kv_dtypes[comparison->output.dtype];
    bool underflows =
        comparison->output.dtype == KV_FLOAT64 && (block->relative_doubt > 0 || block->doubt);
    /* pto takes the larger of its two limits, which is at least their mean. */
    double share = limits->rule == KV_RULE_PTO ? 0.5 : 1;
    return (block_terms){
        .count = block->undefined ? 0 : block->count - block->count % LANES,
        .actual = actual,
        .high = block->high,
        .low = block->low,
        .doubt = block->doubt,
        .bound = limits->derived_bound ? block->bound : NULL,
        .min_normal = traits->min_normal,
        .max_finite = traits->max_finite,
        .epsilon = traits->epsilon,
        .ulp = limits->ulp.value,
        .atol = share * limits->atol.value,
        .rtol = kv_larger(share * limits->rtol.value, limits->max_relative.value),
        .relative_doubt = block->relative_doubt,
        .least_doubt = underflows ? traits->min_subnormal : 0,
        .rounds_right = block->rounds_right,
        .signed_zero = limits->signed_zero,
        .is_named_rule = limits->rule > KV_RULE_EXACT && limits->rule != KV_RULE_OPENCL,
    };
}

/* Exact ops, and saturated results, often match the screen bit for bit: there is no error to
 * measure. */
KV_HOT static bool sieve_identical(const kv_reference_block *block, const double *actual,
                                   kv_dtype dtype, kv_tally *tally, kv_sieved *sieved) {
    if (block->low || block->doubt || block->undefined ||
        (dtype == KV_FLOAT64 && block->relative_doubt > 0) ||
        memcmp(actual, block->high, (size_t)block->count * sizeof *actual) != 0)
        return false;
    int64_t finite = 0;
    for (int64_t i = 0; i < block->count; i++)
        finite += fabs(actual[i]) < INFINITY;
    tally->measured += finite;
    tally->stats.ulp_histogram[0] += block->count;
    sieved->unsettled = 0;
    sieved->max_ulp = 0;
    return true;
}

void kv_sieve_reals(const kv_comparison *comparison, const kv_reference_block *block,
                    const void *output, kv_tally *tally, kv_sieved *sieved) {
    kv_dtype dtype = comparison->output.dtype;
    _Alignas(64) double actual[KV_BLOCK], expected[KV_BLOCK];
    kv_widen_reals(dtype, output, block->count, actual);
    if (sieve_identical(block, actual, dtype, tally, sieved))
        return;
    block_terms in = describe(comparison, block, actual);
    in.rounding = (rounding){dtype, block->count, output, expected};

    sieved->unsettled = block->count;
    bool plain =
        dtype != KV_FLOAT64 && !in.low && !in.doubt && !in.bound && in.atol == 0 && in.rtol == 0;
    bool ordinary_so_far =
        tally->measured + block->count == tally->stats.elements && kv_dtypes[dtype].has_infinity;
    if (!plain || !ordinary_so_far || !sieve_ordinary(&in, tally, sieved)) {
        round_screen(&in);
        (plain ? sieve_plain : sieve_general)(&in, tally, sieved);
    }
    for (int64_t i = in.count; i < block->count; i++)
        sieved->ulps[i] = KV_UNSETTLED;
    if (kv_limits_have_trends(&comparison->limits))
        kv_tally_trends(comparison, block, actual, round_screen(&in), tally);
}

KV_HOT void kv_sieve_integers(const kv_reference_block *block, const int64_t *actual,
                              kv_tally *tally, kv_sieved *sieved) {
    int64_t count = block->count, differences = 0;
    for (int64_t i = 0; i < count; i++)
        differences += actual[i] != block->integers[i];
    sieved->max_ulp = 0;
    sieved->unsettled = 0;
    for (int64_t i = 0; (differences || block->undefined) && i < count; i++) {
        bool unsettled =
            actual[i] != block->integers[i] || (block->undefined && block->undefined[i]);
        sieved->ulps[i] = unsettled ? KV_UNSETTLED : 0;
        sieved->unsettled += unsettled;
        tally->false_zeros += unsettled && actual[i] == 0 && block->integers[i] != 0;
    }
    tally->measured += count - sieved->unsettled;
    tally->stats.ulp_histogram[0] += count - sieved->unsettled;
}
