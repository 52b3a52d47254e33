#include "daemon/judge/sampler/ks.h"
#include "kernels/tensor/convert.h"
#include "tests/unit/samplers/fixture.h"
#include "tests/unit/serial_executor.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

static kv_law law_of(const kv_sampler *sampler, kv_dtype dtype, kv_number a, kv_number b) {
    return kv_law_make(sampler, dtype, (kv_number[KV_MAX_PARAMS]){a, b});
}

Test(law, every_16_bit_value_has_its_key_and_its_rounding_boundary) {
    for (kv_dtype dtype = KV_FLOAT16; dtype <= KV_BFLOAT16; dtype++) {
        kv_law law = law_of(&kv_cauchy, dtype, kv_number_real(0), kv_number_real(1));
        for (int64_t key = 1 - law.infinity; key < law.infinity - 1; key++) {
            double value = kv_law_value(&law, key).real, next = kv_law_value(&law, key + 1).real;
            int64_t element, back;
            kv_number_store(dtype, kv_number_real(value), &element);
            kv_law_keys(&law, &element, 1, &back);
            double chance = 0.5 + atan((value + next) / 2) / M_PI;
            if (back != key || value >= next ||
                fabs(kv_law_nominal_tail(&law, key, false) - chance) > 1e-15)
                cr_assert_fail("%s key %d", kv_dtypes[dtype].name, (int)key);
        }
    }
}

Test(law, whole_numbers_round_with_ties_to_even) {
    kv_law law = law_of(&kv_geometric, KV_BFLOAT16, kv_number_real(0.002), kv_number_real(0));
    for (int64_t key = 1; key < 3000; key++) {
        double last = 0;
        while (kv_round_to(KV_BFLOAT16, last + 1) <= (double)key)
            last++;
        cr_assert_float_eq(kv_law_nominal_tail(&law, key, true), pow(0.998, last), 1e-12);
    }
}

Test(law, randint_is_exact_at_the_ends_of_int64) {
    static const int64_t lows[] = {INT64_MIN, INT64_MAX - 4};
    for (int i = 0; i < 2; i++) {
        kv_law law = law_of(&kv_randint, KV_INT64, kv_number_integer(lows[i]),
                            kv_number_integer(lows[i] + 4));
        cr_expect_eq(law.last - law.first, 3);
        cr_expect_eq(kv_law_value(&law, law.first).integer, lows[i]);
        cr_expect_eq(kv_law_nominal_tail(&law, law.first, false), 0.25);
    }
}

static void expect_exact_ks(const sample *drawn) {
    kv_draws draws = kv_draws_make(&drawn->law, &drawn->view, serial_executor());
    int64_t *keys = calloc((size_t)drawn->count, sizeof *keys);
    for (int64_t at = 0; at < drawn->count; at += KV_BLOCK)
        kv_draws_keys(&draws, at, drawn->count, keys + at);
    kv_sort_keys(keys, drawn->count);
    double sorted = kv_ks_measure_sorted(&drawn->law, keys, drawn->count).statistic;
    double found = judge_sample(drawn, NULL, serial_executor()).sample.ks.statistic;
    cr_expect_float_eq(found, sorted, 1e-15, "%s %s of %d: %.17g, not %.17g", drawn->spec.op->name,
                       kv_dtypes[drawn->view.dtype].name, (int)drawn->count, found, sorted);
    free(keys);
    free(drawn->view.storage);
}

Test(ks, buckets_give_the_statistic_of_a_full_sort) {
    for (sampler_op op = 0; op < SAMPLER_END; op++)
        for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++) {
            const kv_op *entry = kv_op_find(sampler_names[op]);
            double params[2] = {0};
            for (int i = 0; i < kv_op_param_count(entry); i++)
                params[i] = entry->params[i].probes.values[0];
            for (int64_t count = 1; count < 30000 && entry->dtypes >> dtype & 1; count *= 29) {
                sample drawn = draw_sample(op, dtype, params[0], params[1], count, dtype + count);
                expect_exact_ks(&drawn);
            }
        }
}

Test(ks, stays_exact_when_one_bucket_holds_more_than_can_be_sorted) {
    sample drawn = draw_sample(NORMAL, KV_FLOAT64, 0, 1, 540000, 1);
    for (int64_t i = 0; i < drawn.count - 1000; i++)
        set_draw(&drawn, i, 0.3 + (double)(i % 1000) * 1e-13);
    expect_exact_ks(&drawn);
}

Test(ks, stays_exact_when_every_bucket_must_be_opened) {
    sample drawn = draw_sample(UNIFORM, KV_FLOAT64, 0, 1, 540000, 1);
    for (int64_t i = 0; i < drawn.count; i++)
        set_draw(&drawn, i, ((double)i + (i == 539000 ? 0.9 : 0.5)) / (double)drawn.count);
    expect_exact_ks(&drawn);
}
