/* Causes that the tally and the output's bytes show. */
#include "daemon/judge/explain/diagnose.h"

#include "daemon/judge/explain/copies.h"
#include "daemon/judge/explain/rejudge.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>

/* Fewer mismatches than this share a sign too easily by chance. */
enum { FEWEST_FOR_A_PATTERN = 3 };

static int64_t count_trailing(const kv_view *view, const void *element) {
    int64_t elements = kv_shape_elements(&view->layout.shape), count = 0;
    while (count < elements && memcmp(kv_view_element(view, elements - 1 - count), element,
                                      kv_dtypes[view->dtype].size) == 0)
        count++;
    return count;
}

static void say_unwritten(kv_result *result, int64_t trailing, int64_t elements,
                          const char *evidence) {
    if (trailing == elements)
        kv_result_diagnose(result, "unwritten", "no element was written%s", evidence);
    else if (trailing == 1)
        kv_result_diagnose(result, "tail_unwritten", "the last element was never written%s",
                           evidence);
    else
        kv_result_diagnose(result, "tail_unwritten",
                           "the last %" PRId64 " elements were never written%s", trailing,
                           evidence);
}

void kv_diagnose_unwritten_sample(const kv_comparison *comparison, kv_result *result) {
    int64_t trailing = count_trailing(&comparison->output, comparison->poison);
    if (trailing > 0)
        say_unwritten(result, trailing, kv_shape_elements(&comparison->output.layout.shape), "");
}

/* Of a float, in which that is a NaN that arithmetic doesn't make. */
static bool has_every_bit_set(const kv_view *view, int64_t index) {
    const uint64_t ones = UINT64_MAX;
    return kv_dtypes[view->dtype].is_float &&
           memcmp(kv_view_element(view, index), &ones, kv_dtypes[view->dtype].size) == 0;
}

/* An upload's buffer most likely began as zeros or NaNs. */
static bool diagnose_blank_tail(const kv_comparison *comparison, const kv_tally *tally,
                                kv_result *result) {
    const kv_view *output = &comparison->output;
    int64_t elements = tally->stats.elements;
    double last = kv_view_get(output, elements - 1).real;
    int64_t trailing = count_trailing(output, kv_view_element(output, elements - 1));
    if (trailing == elements && elements > 1 && has_every_bit_set(output, elements - 1)) {
        say_unwritten(result, trailing, elements, ", it seems: every bit is set, as in poison");
        return true;
    }
    if ((last != 0 && !isnan(last)) || trailing == elements ||
        tally->first_mismatch < elements - trailing || tally->stats.mismatches < 2 ||
        2 * tally->stats.mismatches <= trailing)
        return false;
    say_unwritten(result, trailing, elements,
                  last == 0 ? ", it seems: they are all 0" : ", it seems: they are all NaN");
    return true;
}

static bool diagnose_unwritten(const kv_comparison *comparison, const kv_tally *tally,
                               kv_result *result) {
    if (!comparison->poison)
        return diagnose_blank_tail(comparison, tally, result);
    int64_t unwritten = tally->signs[KV_SIGN_POISON], elements = tally->stats.elements;
    /* Any byte may be a kernel's own wrong answer, so one among many proves nothing. */
    if (unwritten == 0 ||
        (kv_dtypes[comparison->output.dtype].size == 1 && unwritten < tally->stats.mismatches))
        return false;
    int64_t trailing = count_trailing(&comparison->output, comparison->poison);
    if (trailing >= unwritten)
        say_unwritten(result, trailing, elements, "");
    else
        kv_result_diagnose(result, "unwritten", "%" PRId64 " %s never written", unwritten,
                           unwritten == 1 ? "element was" : "elements were");
    return true;
}

void kv_diagnose_second_call(const kv_tally *first, const kv_tally *second, kv_result *result) {
    if (first->signs[KV_SIGN_POISON] == 0 || second->signs[KV_SIGN_POISON] > 0 ||
        second->stats.mismatches > 0)
        return;
    result->diagnosis_count = 0;
    kv_result_diagnose(result, "output_read_first",
                       "it reads the output before writing it: a NaN left there spoils the result, "
                       "and a finite value doesn't");
}

static bool all_show(const kv_tally *tally, kv_sign sign, int64_t fewest) {
    return tally->signs[sign] == tally->stats.mismatches && tally->signs[sign] >= fewest;
}

/* Truncation spoils about half of all inexact results, and every one toward zero. A few others may
 * come with them, as when cutting a NaN's low bits leaves an infinity. */
static bool is_truncated(const kv_tally *tally) {
    int64_t truncated = tally->signs[KV_SIGN_TRUNCATED], mismatches = tally->stats.mismatches;
    if (truncated >= 8)
        return truncated >= tally->signs[KV_SIGN_NEIGHBOUR] && 8 * truncated >= 7 * mismatches;
    return all_show(tally, KV_SIGN_TRUNCATED, FEWEST_FOR_A_PATTERN) && tally->worst[0].ulp > 0.5 &&
           8 * truncated >= tally->stats.elements;
}

static void diagnose_rounding(const kv_comparison *comparison, const kv_tally *tally,
                              kv_result *result) {
    bool biased = kv_tally_shortfall(tally, &comparison->limits) == KV_BIASED;
    if (all_show(tally, KV_SIGN_TRUNCATED, 1) &&
        4 * tally->signs[KV_SIGN_NEIGHBOUR] < tally->stats.mismatches)
        kv_result_diagnose(result, "saturation",
                           "an overflow gives the largest finite value, not infinity");
    else if (is_truncated(tally) || (biased && tally->bias_sum < 0))
        kv_result_diagnose(result, "truncation", "results are rounded toward zero, not to nearest");
    else if (biased)
        kv_result_diagnose(result, "bias", "results are rounded away from zero, not to nearest");
    else if (all_show(tally, KV_SIGN_NEIGHBOUR, 1) && tally->worst[0].ulp == 0.5 &&
             tally->stats.mismatches >= FEWEST_FOR_A_PATTERN)
        kv_result_diagnose(result, "ties", "only ties are wrong: they should round to even");
    else if (all_show(tally, KV_SIGN_NEIGHBOUR, FEWEST_FOR_A_PATTERN) &&
             !all_show(tally, KV_SIGN_TRUNCATED, 1))
        kv_result_diagnose(
            result, "last_place",
            "each wrong result is the neighbour of the right one, as after two roundings");
}

void kv_diagnose_classes(const kv_value_stats *stats, kv_result *result) {
    for (kv_input_class kind = KV_CLASS_WIDE; kind <= KV_CLASS_SPECIAL; kind++)
        if (stats->by_class[kind].mismatches == stats->mismatches &&
            stats->mismatches >= FEWEST_FOR_A_PATTERN &&
            stats->by_class[KV_CLASS_TYPICAL].elements >= 16)
            kv_result_diagnose(result, "one_class", "only %s inputs fail", kv_class_names[kind]);
}

void kv_diagnose_tally(const kv_comparison *comparison, const kv_tally *tally, kv_result *result) {
    bool most_pass = 2 * tally->stats.mismatches < tally->stats.elements;
    if (all_show(tally, KV_SIGN_FLUSHED, 1))
        kv_result_diagnose(
            result, "subnormals_flushed",
            "subnormals are flushed to zero; the tolerance's flush_subnormals accepts that");
    else if (all_show(tally, KV_SIGN_ZERO_SIGN, 1))
        kv_result_diagnose(result, "signed_zero", "zeros have the wrong sign");
    else if (all_show(tally, KV_SIGN_SPECIAL_INPUT, FEWEST_FOR_A_PATTERN) && most_pass)
        kv_result_diagnose(result, "special_value",
                           "it is wrong only where an input is zero, infinite or NaN");
    else if (all_show(tally, KV_SIGN_NOT_FINITE, FEWEST_FOR_A_PATTERN) && most_pass)
        kv_result_diagnose(result, "intermediate_overflow",
                           "finite inputs with a finite result give infinity or NaN, as when an "
                           "intermediate overflows");
    else if (all_show(tally, KV_SIGN_LARGE_INTEGER, 8) && most_pass)
        kv_result_diagnose(result, "large_integers",
                           "it is wrong only on integers beyond 2^24: look for a conversion to a "
                           "float or a narrower type, or an overflow");
    else
        diagnose_rounding(comparison, tally, result);
    kv_diagnose_classes(&tally->stats, result);
}

/* Flushing and a wrong sign are closer causes, where they explain every zero. */
static bool diagnose_all_zeros(const kv_view *output, const kv_tally *tally, kv_result *result) {
    if (tally->stats.mismatches < 2 || all_show(tally, KV_SIGN_FLUSHED, 1) ||
        all_show(tally, KV_SIGN_ZERO_SIGN, 1))
        return false;
    for (int64_t i = 0; i < tally->stats.elements; i++)
        if (kv_view_get(output, i).real != 0)
            return false;
    kv_result_diagnose(result, "all_zeros", "the output is all zeros");
    return true;
}

static void diagnose_defined(const kv_comparison *comparison, const kv_tally *tally,
                             kv_result *result) {
    const kv_pooled *pool = &tally->stats.pool;
    if (all_show(tally, KV_SIGN_NOT_FINITE, 1))
        kv_result_diagnose(result, "intermediate_overflow",
                           "it gives infinity or NaN where the result is finite, as when an "
                           "intermediate overflows");
    else if (kv_tally_shortfall(tally, &comparison->limits) == KV_WRONG_TOGETHER &&
             pool->lean < 0 && tally->stats.max_ulp < 1.01)
        kv_result_diagnose(result, "truncation", "results are rounded toward zero, not to nearest");
}

void kv_diagnose_output(const kv_comparison *comparison, const kv_tally *tally,
                        kv_executor *executor, kv_result *result) {
    result->passes_under = kv_rules_met(comparison, executor);
    if (diagnose_all_zeros(&comparison->output, tally, result) ||
        kv_diagnose_strides(comparison, executor, result) ||
        diagnose_unwritten(comparison, tally, result) ||
        kv_diagnose_input_returned(comparison, tally, result))
        return;
    if (comparison->operands.spec->op->steps)
        diagnose_defined(comparison, tally, result);
    else if (!kv_diagnose_other_meaning(comparison, tally, executor, result))
        kv_diagnose_tally(comparison, tally, result);
}
