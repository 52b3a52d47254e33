#include "daemon/judge/sampler/tails.h"

#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>

static kv_finding describe_tail(const kv_draws *draws, const kv_census *census, kv_mark mark,
                                int upper, double p_value) {
    const kv_law *law = draws->law;
    const char *side = upper ? "above" : "below";
    kv_number_text limit = kv_law_format(law, mark.key + !upper);
    double chance = kv_law_nominal_tail(law, mark.key, upper);
    double expected = chance * (double)draws->count, extreme = upper ? census->most : census->least;
    if (mark.count == 0)
        return kv_finding_make(p_value, "missing_tail",
                               "no draw is %s %.6g, though about %.0f of %" PRId64
                               " should be %s %s",
                               side, extreme, expected, draws->count, side, limit.text);
    const char *kind = (double)mark.count < expected ? "thin_tail" : "heavy_tail";
    return kv_finding_make(p_value, kind,
                           "%" PRId64 " of %" PRId64 " draws lie %s %s, where %.3g should; the "
                           "furthest is %.6g",
                           mark.count, draws->count, side, limit.text, expected, extreme);
}

/* A tail that is cut off is thin further in too, often more clearly; the cut says more. */
static kv_mark plainest_mark(const kv_draws *draws, const kv_census *census, int upper, int worst) {
    const kv_mark *marks = census->marks[upper];
    for (int i = worst; i < census->mark_counts[upper]; i++) {
        kv_chance chance = kv_law_tail(draws->law, marks[i].key, upper);
        if (marks[i].count == 0 && kv_binomial_p_value(0, draws->count, chance) < 1e-6)
            return marks[i];
    }
    return marks[worst];
}

kv_finding kv_tails_test(const kv_draws *draws, const kv_census *census) {
    double smallest = INFINITY;
    int worst_end = 0, worst = 0;
    for (int upper = 0; upper < 2; upper++)
        for (int i = 0; i < census->mark_counts[upper]; i++) {
            kv_mark mark = census->marks[upper][i];
            double p_value = kv_binomial_p_value(mark.count, draws->count,
                                                 kv_law_tail(draws->law, mark.key, upper));
            if (p_value < smallest) {
                smallest = p_value;
                worst_end = upper;
                worst = i;
            }
        }
    return describe_tail(draws, census, plainest_mark(draws, census, worst_end, worst), worst_end,
                         kv_smallest_of(smallest, census->mark_counts[0] + census->mark_counts[1]));
}

/* The keys after one bucket's, up to the end of another. */
typedef struct {
    const kv_bucket *before, *last;
} key_range;

static double range_p_value(key_range range, int64_t n) {
    int64_t count = range.last->at_most - range.before->at_most;
    kv_chance chance = {fmax(range.last->chance.low - range.before->chance.high, 0),
                        range.last->chance.high - range.before->chance.low};
    double least = chance.low * (double)n, most = chance.high * (double)n;
    double excess = fmax(fmax((double)count - most, least - (double)count), 0);
    /* A count within 2.5 standard deviations of its bounds isn't worth the sum. */
    if (excess * excess < 6.25 * least * (1 - chance.high))
        return 1;
    return kv_binomial_p_value(count, n, chance);
}

static kv_finding describe_range(const kv_draws *draws, key_range range, double p_value) {
    const kv_law *law = draws->law;
    int64_t first = range.before->last + 1, last = range.last->last;
    double chance =
        kv_law_nominal_tail(law, last, false) - kv_law_nominal_tail(law, first - 1, false);
    return kv_finding_make(p_value, "wrong_frequency",
                           "%" PRId64 " of %" PRId64 " draws %s%s%s%s, where about %.4g should",
                           range.last->at_most - range.before->at_most, draws->count,
                           first == last ? "equal " : "lie from ", kv_law_format(law, first).text,
                           first == last ? "" : " to ",
                           first == last ? "" : kv_law_format(law, last).text,
                           chance * (double)draws->count);
}

kv_finding kv_ranges_test(const kv_draws *draws, const kv_histogram *histogram) {
    const kv_bucket *buckets = histogram->buckets;
    int64_t last = histogram->bucket_count - 2; /* the two outer buckets are tails */
    double smallest = INFINITY, tests = 0;
    key_range worst = {&buckets[0], &buckets[1]};
    for (int64_t width = 1; width <= last; width *= 4)
        for (int64_t before = 0; before < last; before += width) {
            key_range range = {&buckets[before], &buckets[kv_min(before + width, last)]};
            double p_value = range_p_value(range, draws->count);
            tests++;
            if (p_value < smallest) {
                smallest = p_value;
                worst = range;
            }
        }
    return describe_range(draws, worst, kv_smallest_of(smallest, tests));
}

enum { MOST_DRAWS_FOR_BITS = 1 << 20 };

KV_HOT static void count_bits(const int64_t *keys, int64_t count, int64_t lowest, int bits,
                              int64_t *ones) {
    for (int bit = 0; bit < bits; bit++) {
        uint64_t sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum += ((uint64_t)keys[i] - (uint64_t)lowest) >> bit & 1;
        ones[bit] += (int64_t)sum;
    }
}

/* The share of the integers below `range` that have the bit set. */
static double bit_chance(uint64_t range, int bit) {
    uint64_t runs = range >> bit, rest = range - (runs << bit);
    return (double)((runs / 2 << bit) + runs % 2 * rest) / (double)range;
}

/* Scaling a uniform to the range misplaces up to one of its steps for each value. It may have 24
 * bits where those reach every value, and otherwise 32. */
static double bit_allowance(uint64_t range) {
    return fmin((double)range * (range <= 1 << 24 ? 0x1p-24 : 0x1p-32), 0.125);
}

kv_finding kv_bits_test(const kv_draws *draws) {
    const kv_law *law = draws->law;
    uint64_t range = (uint64_t)law->last - (uint64_t)law->first + 1;
    int bits = 64 - __builtin_clzll((range - 1) | 1);
    int64_t keys[KV_BLOCK], ones[64] = {0}, n = kv_min(draws->count, MOST_DRAWS_FOR_BITS);
    for (int64_t at = 0; at < n; at += KV_BLOCK)
        count_bits(keys, kv_draws_keys(draws, at, n, keys), law->first, bits, ones);
    double smallest = INFINITY, allowance = fmax(bit_allowance(range), law->allowance);
    int worst = 0;
    for (int bit = 0; bit < bits; bit++) {
        double chance = bit_chance(range, bit);
        double p_value = kv_binomial_p_value(
            ones[bit], n, (kv_chance){fmax(chance - allowance, 0), fmin(chance + allowance, 1)});
        if (p_value < smallest) {
            smallest = p_value;
            worst = bit;
        }
    }
    return kv_finding_make(kv_smallest_of(smallest, bits), "biased_bit",
                           "bit %d of draw - low is set in %" PRId64 " of %" PRId64
                           " draws, where about %.0f should have it: look for a float, or a word "
                           "with too few bits",
                           worst, ones[worst], n, bit_chance(range, worst) * (double)n);
}
