#include "daemon/judge/compare/tally.h"

#include "kernels/tensor/bits.h"

#include <math.h>

/* With fewer inexact elements, a mean error says too little. */
enum { FEWEST_FOR_BIAS = 1000 };

bool kv_tally_wants(const kv_tally *tally, bool wrong, double ulp) {
    bool holds_wrong = tally->worst_count > 0 && tally->worst[0].wrong;
    if (!wrong)
        return !holds_wrong && ulp > (tally->worst_count ? tally->worst[0].ulp : 0);
    return !holds_wrong || tally->worst_count < KV_MAX_WORST ||
           ulp > tally->worst[KV_MAX_WORST - 1].ulp;
}

void kv_tally_offer(kv_tally *tally, const kv_worst *element) {
    if (!kv_tally_wants(tally, element->wrong, element->ulp))
        return;
    if (tally->worst_count > 0 && !tally->worst[0].wrong)
        tally->worst_count = 0;
    int slot = tally->worst_count < KV_MAX_WORST ? tally->worst_count++ : KV_MAX_WORST - 1;
    for (; slot > 0 && tally->worst[slot - 1].ulp < element->ulp; slot--)
        tally->worst[slot] = tally->worst[slot - 1];
    tally->worst[slot] = *element;
}

void kv_tally_count_ulps(kv_tally *tally, double ulps) {
    int bin = 0;
    while (ulps > kv_ulp_bin_edges[bin])
        bin++;
    tally->stats.ulp_histogram[bin]++;
}

void kv_stats_merge(kv_value_stats *total, const kv_value_stats *part) {
    total->elements += part->elements;
    total->mismatches += part->mismatches;
    total->undefined += part->undefined;
    total->max_ulp = kv_larger(total->max_ulp, part->max_ulp);
    total->max_abs_error = kv_larger(total->max_abs_error, part->max_abs_error);
    total->max_rel_error = kv_larger(total->max_rel_error, part->max_rel_error);
    total->limit_used = kv_larger(total->limit_used, part->limit_used);
    for (int bin = 0; bin < KV_ULP_BINS; bin++)
        total->ulp_histogram[bin] += part->ulp_histogram[bin];
    for (int kind = 0; kind < KV_ELEMENT_CLASS_END; kind++) {
        total->by_class[kind].elements += part->by_class[kind].elements;
        total->by_class[kind].mismatches += part->by_class[kind].mismatches;
    }
}

static void merge_mismatches(kv_tally *total, const kv_tally *part) {
    bool is_first = total->stats.mismatches == 0;
    total->first_mismatch =
        is_first ? part->first_mismatch : kv_min(total->first_mismatch, part->first_mismatch);
    total->last_mismatch = kv_max(total->last_mismatch, part->last_mismatch);
    for (int sign = 0; sign < KV_SIGN_END; sign++)
        total->signs[sign] += part->signs[sign];
    for (int cell = 0; cell < KV_MAP_CELLS; cell++)
        total->stats.mismatch_map[cell] += part->stats.mismatch_map[cell];
}

void kv_tally_merge(kv_tally *total, const kv_tally *part) {
    if (part->stats.mismatches)
        merge_mismatches(total, part);
    kv_stats_merge(&total->stats, &part->stats);
    kv_pooled_merge(&total->stats.pool, &part->stats.pool);
    total->zero_squares += part->zero_squares;
    total->measured += part->measured;
    total->squared_errors += part->squared_errors;
    total->signed_ulps += part->signed_ulps;
    total->bias_count += part->bias_count;
    total->bias_sum += part->bias_sum;
    total->relative_sum += part->relative_sum;
    total->false_zeros += part->false_zeros;
    total->nonzero += part->nonzero;
    total->zero_misses += part->zero_misses;
    for (int i = 0; i < part->worst_count; i++)
        kv_tally_offer(total, &part->worst[i]);
}

static double bias(const kv_tally *tally) {
    return tally->bias_count >= FEWEST_FOR_BIAS ? tally->bias_sum / (double)tally->bias_count : 0;
}

/* The factor keeps a ratio such as 0.001, which a double holds a little low or high, from losing
 * an element. */
static int64_t mismatches_allowed(const kv_tally *tally, const kv_limits *limits) {
    int64_t judged = tally->stats.elements - tally->stats.undefined;
    return (int64_t)(limits->max_mismatch_ratio.value * (double)judged * (1 + 0x1p-50));
}

kv_shortfall kv_tally_shortfall(const kv_tally *tally, const kv_limits *limits) {
    if (tally->stats.mismatches > mismatches_allowed(tally, limits))
        return KV_TOO_MANY_WRONG;
    if (limits->max_bias.given && fabs(bias(tally)) > limits->max_bias.value)
        return KV_BIASED;
    if (kv_pooled_share(&tally->stats.pool) > 1)
        return KV_WRONG_TOGETHER;
    if (limits->mean_relative.given && tally->measured > 0 &&
        tally->relative_sum / (double)tally->measured >= limits->mean_relative.value)
        return KV_MEAN_TOO_LARGE;
    if (limits->max_false_zeros.given && (double)tally->false_zeros > limits->max_false_zeros.value)
        return KV_TOO_MANY_ZEROS;
    return KV_MEETS_LIMITS;
}

bool kv_tally_is_vacuous(const kv_tally *tally, const kv_limits *limits) {
    if (limits->max_false_zeros.given && (double)tally->nonzero > limits->max_false_zeros.value)
        return false;
    kv_pooled zeros = tally->stats.pool;
    zeros.squares = tally->zero_squares;
    return !kv_pooled_is_noisy(&zeros) && tally->nonzero > 0 &&
           tally->zero_misses <= mismatches_allowed(tally, limits);
}

void kv_tally_report(const kv_tally *tally, const kv_shape *shape, kv_result *result) {
    kv_value_stats *stats = &result->stats;
    *stats = tally->stats;
    stats->bias = bias(tally);
    stats->map_cells = stats->mismatches ? (int)kv_min(KV_MAP_CELLS, stats->elements) : 0;
    if (tally->measured > 0) {
        stats->rmse = (double)sqrtl(tally->squared_errors / tally->measured);
        stats->mean_signed_ulp = (double)(tally->signed_ulps / tally->measured);
    }
    result->worst_count = tally->worst_count;
    for (int i = 0; i < tally->worst_count; i++) {
        result->worst[i] = tally->worst[i];
        result->worst[i].index.rank = shape->rank;
        kv_shape_unravel(shape, tally->worst[i].index.extents[0], result->worst[i].index.extents);
    }
}
