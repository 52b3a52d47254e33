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
