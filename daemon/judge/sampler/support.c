#include "daemon/judge/sampler/support.h"

#include "daemon/base/text.h"

#include <inttypes.h>
#include <math.h>

static const char *verb_for(int64_t count) {
    return count == 1 ? "is" : "are";
}

static kv_finding describe_outside(const kv_draws *draws, const kv_census *census) {
    const kv_law *law = draws->law;
    int64_t count = census->nans ? census->nans : census->outside;
    kv_finding finding =
        kv_finding_make(0, "outside_support", "%" PRId64 " of %" PRId64 " draws %s ", count,
                        draws->count, verb_for(count));
    if (census->nans) {
        finding.kind = "nan_drawn";
        kv_text_append(finding.detail, sizeof finding.detail, "NaN");
    } else if (census->at_excluded_bound == count) {
        finding.kind = "excluded_bound";
        kv_text_append(finding.detail, sizeof finding.detail, "%s, but high is excluded",
                       kv_law_format(law, law->last + 1).text);
    } else {
        kv_text_append(finding.detail, sizeof finding.detail, "not %sfrom %s to %s",
                       law->sampler->discrete ? "among the whole numbers " : "in the range ",
                       kv_law_format(law, law->first).text, kv_law_format(law, law->last).text);
    }
    return finding;
}

kv_finding kv_support_test(const kv_draws *draws, const kv_census *census) {
    const kv_law *law = draws->law;
    if (census->outside)
        return describe_outside(draws, census);
    int64_t count = census->infinities[0] + census->infinities[1];
    if (count == 0)
        return (kv_finding){.p_value = 1};
    double chance = kv_law_tail(law, law->infinity - 1, true).high;
    if (law->first == -law->infinity)
        chance = fmin(chance + kv_law_tail(law, -law->infinity, false).high, 1);
    return kv_finding_make(kv_binomial_at_least(count, draws->count, chance), "infinity_drawn",
                           "%" PRId64 " of %" PRId64 " draws %s infinite, where overflow explains "
                           "%.1f",
                           count, draws->count, verb_for(count), chance * (double)draws->count);
}

static bool offends(const kv_law *law, const kv_census *census, int64_t key) {
    if (census->nans)
        return key > law->infinity || key < -law->infinity;
    if (census->outside)
        return key < law->first || key > law->last;
    return key == law->infinity || key == -law->infinity;
}

static void list_offender(const kv_draws *draws, int64_t index, const kv_shape *shape,
                          kv_result *result) {
    kv_worst *worst = &result->worst[result->worst_count++];
    *worst = (kv_worst){.index = {.rank = shape->rank},
                        .expected = kv_number_real(NAN),
                        .actual = kv_view_get(&draws->view, index),
                        .ulp = INFINITY,
                        .wrong = true};
    kv_shape_unravel(shape, index, worst->index.extents);
}

void kv_support_locate(const kv_draws *draws, const kv_census *census, kv_finding *finding,
                       kv_result *result, const kv_shape *shape) {
    int64_t keys[KV_BLOCK];
    result->worst_count = 0;
    for (int64_t at = 0; at < draws->count && result->worst_count < KV_MAX_WORST; at += KV_BLOCK) {
        int64_t count = kv_draws_keys(draws, at, draws->count, keys);
        for (int64_t i = 0; i < count && result->worst_count < KV_MAX_WORST; i++)
            if (offends(draws->law, census, keys[i]))
                list_offender(draws, at + i, shape, result);
    }
    if (result->worst_count > 0)
        kv_text_append(finding->detail, sizeof finding->detail, "; the first is %s at %s",
                       kv_number_format(result->worst[0].actual, draws->law->dtype).text,
                       kv_shape_format(&result->worst[0].index).text);
}
