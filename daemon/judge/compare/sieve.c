#include "daemon/judge/compare/sieve.h"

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

/* A block, and its limits in the form that the loops want. They aren't vectorised if they test a
 * flag, so numbers stand for those. */
typedef struct {
    int64_t count;
    const double *actual, *high, *low, *doubt, *bound;
    const double *expected; /* NULL until round_screen */
    rounding rounding;
    bool is_plain; /* a limit in ULPs alone, and a screen of one double */
    double min_normal, max_finite, epsilon;
    double ulp, atol, rtol, relative_doubt, least_doubt;
    double sure_share, unsure_ulps; /* what is left of atol and rtol, wherever they are centred */
    double sure_if_equal; /* infinite where rounding the screen always gives the expected value */
    uint64_t zero_sign;   /* the sign bit, where a zero's must be right */
    double record;        /* the largest relative error so far, and a hair for ties */
} block_terms;

typedef struct {
    double max_ulp, max_abs, limit_used, squares, signed_ulps;
    double past_record; /* positive if a relative error is */
    int64_t settled, measured;
} block_sums;

KV_HOT static bool differ_only_in_nans(const double *a, const double *b, int64_t count) {
    int64_t differences = 0;
    for (int64_t i = 0; i < count; i++)
        differences +=
            (kv_double_bits(a[i]) != kv_double_bits(b[i])) & ((a[i] == a[i]) | (b[i] == b[i]));
    return differences == 0;
}

/* The expected values, worked out when first wanted: `actual` itself, if that is what they are. */
static const double *round_screen(block_terms *in) {
    const rounding *how = &in->rounding;
    if (in->expected)
        return in->expected;
    _Alignas(64) uint64_t rounded[KV_BLOCK];
    kv_narrow_reals(how->dtype, in->high, how->count, rounded);
    if (memcmp(rounded, how->output, (size_t)how->count * kv_dtypes[how->dtype].size) == 0)
        return in->expected = in->actual;
    kv_widen_reals(how->dtype, rounded, how->count, how->room);
    return in->expected =
               differ_only_in_nans(how->room, in->actual, how->count) ? in->actual : how->room;
}

/* What the sieve makes of one element. The errors are 0 unless it is measured. */
typedef struct {
    bool is_settled, is_measured;
    double error, in_ulps, limit_used;
} sieved_element;

/* An element is settled if it passes even when the exact result is as far off as the doubt allows,
 * or lies across a power of two, where ULPs halve. */
KV_INLINE sieved_element sieve_element(const block_terms *in, int64_t i) {
    double actual = in->actual[i], expected = in->expected[i], size = fabs(in->high[i]);
    double raised = kv_larger(size, in->min_normal);
    double binade = kv_binade(raised < in->max_finite ? raised : in->max_finite);
    double ulp = binade * in->epsilon, error = (actual - in->high[i]) - in->low[i];
    double doubt = size * in->relative_doubt + (in->doubt[i] + in->least_doubt);
    double other = in->atol + in->rtol * size, sure = ulp * kv_larger(in->ulp, 0.5);
    double allowed = kv_larger(ulp * in->ulp, kv_larger(other, in->bound[i]));
    bool equal = actual == expected, finite = fabs(expected) <= in->max_finite;
    sure -= ((size - doubt <= binade) & (binade > in->min_normal)) ? sure * 0.5 : 0;
    sure = kv_larger(kv_larger(sure, in->bound[i]), other * in->sure_share - ulp * in->unsure_ulps);
    sure = kv_larger(sure, equal ? in->sure_if_equal : 0);

    uint64_t other_sign = (kv_double_bits(actual) ^ kv_double_bits(expected)) & in->zero_sign;
    bool measured = finite & !((actual == 0) & (other_sign != 0)) & (fabs(error) + doubt < sure);
    bool overflows = (size - doubt > in->max_finite + 0.5 * ulp) | (size == INFINITY),
         both_nan = (actual != actual) & (expected != expected);
    error = measured ? error : 0;
    bool uses_limit = (allowed > 0) & (!equal | (fabs(error) <= allowed));
    /* 2 / binade is normal for every normal binade, and comes from its bits. */
    double twice_reciprocal = kv_bits_double(kv_double_bits(INFINITY) - kv_double_bits(binade));
    return (sieved_element){measured | both_nan | (!finite & equal & overflows), measured, error,
                            error * twice_reciprocal * (0.5 / in->epsilon),
                            uses_limit ? fabs(error) / allowed : 0};
}

KV_HOT static block_sums sieve_each(const block_terms in, double *restrict ulps) {
    double max_ulp = 0, max_abs = 0, limit_used = 0, squares = 0, signed_ulps = 0, past = 0;
    int64_t settled = 0, measured = 0;
#pragma omp simd reduction(max : max_ulp, max_abs, limit_used, past) reduction(+ : squares, signed_ulps, settled, measured)
    for (int64_t i = 0; i < in.count; i++) {
        sieved_element it = sieve_element(&in, i);
        ulps[i] = it.is_settled ? fabs(it.in_ulps) : KV_UNSETTLED;
        max_ulp = kv_larger(fabs(it.in_ulps), max_ulp);
        max_abs = kv_larger(fabs(it.error), max_abs);
        limit_used = kv_larger(it.limit_used, limit_used);
        past = kv_larger(fabs(it.error) - fabs(in.high[i]) * in.record, past);
        squares += it.error * it.error;
        signed_ulps += it.in_ulps;
        settled += it.is_settled;
        measured += it.is_measured;
    }
    return (block_sums){max_ulp,     max_abs, limit_used, squares,
                        signed_ulps, past,    settled,    measured};
}

/* Measures a plain block as if every element passed. A sum isn't finite if an element isn't, unless
 * `has_edges` allows for a NaN or an overflow where the screen has one. */
KV_INLINE block_sums measure_all(const block_terms in, bool has_edges, double *restrict ulps) {
    /* Powers of two multiply as their bits add, so one subtraction gives 1 / ulp. */
    const uint64_t per_ulp = kv_double_bits(1 / in.epsilon) + kv_double_bits(1);
    const double overflow =
        (in.max_finite + 0.5 * kv_binade(in.max_finite) * in.epsilon) * (1 + 2 * in.relative_doubt);
    double max_ulp = 0, max_abs = 0, squares = 0, signed_ulps = 0, past = 0;
    int64_t edges = 0;
#pragma omp simd reduction(max : max_ulp, max_abs, past) reduction(+ : squares, signed_ulps, edges)
    for (int64_t i = 0; i < in.count; i++) {
        double actual = in.actual[i], high = in.high[i], error = actual - high, size = fabs(high);
        if (has_edges) {
            bool is_edge = ((actual != actual) & (high != high)) |
                           ((size > overflow) & (actual == copysign(INFINITY, high)));
            error = is_edge ? 0 : error;
            size = is_edge ? 0 : size;
            edges += is_edge;
        }
        double binade = kv_binade(kv_larger(size, in.min_normal));
        double in_ulps = error * kv_bits_double(per_ulp - kv_double_bits(binade));
        ulps[i] = fabs(in_ulps);
        max_ulp = kv_larger(fabs(in_ulps), max_ulp);
        max_abs = kv_larger(fabs(error), max_abs);
        past = kv_larger(fabs(error) - size * in.record, past);
        squares += error * error;
        signed_ulps += in_ulps;
    }
    return (block_sums){max_ulp,     max_abs, 0,        squares,
                        signed_ulps, past,    in.count, in.count - edges};
}

KV_HOT static block_sums measure_finite(const block_terms *in, double *ulps) {
    return measure_all(*in, false, ulps);
}

KV_HOT static block_sums measure_with_edges(const block_terms *in, double *ulps) {
    return measure_all(*in, true, ulps);
}

/* Few blocks hold a record, so few pay for these divisions. */
KV_HOT static double largest_relative_error(const block_terms *in, const double *ulps) {
    const double *actual = in->actual, *high = in->high, *low = in->low;
    double largest = 0;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < in->count; i++) {
        double share = fabs(((actual[i] - high[i]) - low[i]) / high[i]);
        largest = kv_larger(((ulps[i] >= 0) & (share < INFINITY)) ? share : 0, largest);
    }
    return largest;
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

KV_HOT static void count_histogram(const double *ulps, int64_t count, const block_sums *sums,
                                   kv_value_stats *stats) {
    int64_t left = sums->settled;
    int bin = 0;
    for (; sums->max_ulp > kv_ulp_bin_edges[bin]; bin++) {
        int64_t beyond = 0;
        for (int64_t i = 0; i < count; i++)
            beyond += ulps[i] > kv_ulp_bin_edges[bin];
        stats->ulp_histogram[bin] += left - beyond;
        left = beyond;
    }
    stats->ulp_histogram[bin] += left;
}

static void add_sums(const block_terms *in, block_sums sums, kv_tally *tally, kv_sieved *sieved) {
    kv_value_stats *stats = &tally->stats;
    sieved->unsettled -= sums.settled;
    sieved->max_ulp = kv_larger(sums.max_ulp, 0);
    stats->max_ulp = kv_larger(sums.max_ulp, stats->max_ulp);
    stats->max_abs_error = kv_larger(sums.max_abs, stats->max_abs_error);
    if (sums.past_record > 0)
        stats->max_rel_error =
            kv_larger(largest_relative_error(in, sieved->ulps), stats->max_rel_error);
    if (in->is_plain && in->ulp > 0)
        sums.limit_used = sums.max_ulp / kv_larger(in->ulp, 0.5);
    stats->limit_used = kv_larger(sums.limit_used, stats->limit_used);
    tally->measured += sums.measured;
    tally->signed_ulps += sums.signed_ulps;
    bool is_extreme = sums.max_abs > 0 && (sums.max_abs > 1e140 || sums.max_abs < 1e-140);
    tally->squared_errors +=
        !in->is_plain && is_extreme ? sum_squares_widely(in, sieved->ulps) : sums.squares;
    count_histogram(sieved->ulps, in->count, &sums, stats);
}

/* Most plain blocks are all correctly rounded, or all well within the limit. This measures one as
 * if so, and returns false if it wasn't. The chunk's earlier blocks say what is worth trying. */
static bool sieve_ordinary(block_terms *in, kv_tally *tally, kv_sieved *sieved) {
    if (!in->is_plain || !kv_dtypes[in->rounding.dtype].has_infinity ||
        tally->stats.max_ulp > kv_larger(in->ulp / 2, 0.51))
        return false;
    bool finite_so_far = tally->measured + in->count == tally->stats.elements;
    block_sums sums = (finite_so_far ? measure_finite : measure_with_edges)(in, sieved->ulps);
    if (!isfinite(sums.signed_ulps))
        return false;
    double furthest = sums.max_ulp + 2 * in->relative_doubt / in->epsilon;
    bool is_well_within = !in->zero_sign && (furthest < 0.5 || 2 * furthest < in->ulp);
    if (!is_well_within &&
        !((in->sure_if_equal > 0 || in->ulp >= 1) && round_screen(in) == in->actual))
        return false;
    add_sums(in, sums, tally, sieved);
    return true;
}

static const double *or_zeros(const double *values) {
    static const double zeros[KV_BLOCK];
    return values ? values : zeros;
}

static block_terms describe(const kv_comparison *comparison, const kv_reference_block *block,
                            const double *actual) {
    const kv_limits *limits = &comparison->limits;
    const kv_dtype_traits *traits = &kv_dtypes[comparison->output.dtype];
    const double *bound = limits->derived_bound ? block->bound : NULL;
    bool is_wide = comparison->output.dtype == KV_FLOAT64;
    bool is_named_rule = limits->rule > KV_RULE_EXACT && limits->rule != KV_RULE_OPENCL;
    /* pto takes the larger of its two limits, which is at least their mean. */
    double share = limits->rule == KV_RULE_PTO ? 0.5 : 1, atol = share * limits->atol.value,
           rtol = kv_larger(share * limits->rtol.value, limits->max_relative.value);
    return (block_terms){
        .count = block->undefined ? 0 : block->count,
        .actual = actual,
        .high = block->high,
        .low = or_zeros(block->low),
        .doubt = or_zeros(block->doubt),
        .bound = or_zeros(bound),
        .is_plain = !is_wide && !block->low && !block->doubt && !bound && atol == 0 && rtol == 0,
        .min_normal = traits->min_normal,
        .max_finite = traits->max_finite,
        .epsilon = traits->epsilon,
        .ulp = limits->ulp.value,
        .atol = atol,
        .rtol = rtol,
        .relative_doubt = block->relative_doubt,
        .least_doubt =
            is_wide && (block->relative_doubt > 0 || block->doubt) ? traits->min_subnormal : 0,
        .sure_share = is_named_rule ? 0.98 : 1 - 0x1p-30,
        .unsure_ulps = is_named_rule,
        .sure_if_equal = block->rounds_right ? INFINITY : 0,
        .zero_sign = limits->signed_zero ? kv_double_bits(-0.0) : 0,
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
    in.record = tally->stats.max_rel_error * (1 + 0x1p-50);

    sieved->unsettled = block->count;
    if (!sieve_ordinary(&in, tally, sieved)) {
        round_screen(&in);
        add_sums(&in, sieve_each(in, sieved->ulps), tally, sieved);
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
