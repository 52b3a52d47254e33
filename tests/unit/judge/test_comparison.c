/* The rules for one element, and that the sieve never changes a ruling. */
#include "daemon/judge/compare/element.h"
#include "daemon/judge/inputs/random.h"
#include "kernels/tensor/convert.h"
#include "tests/unit/judge/cases.h"
#include "tests/unit/serial_executor.h"

#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

static kv_tally compare(const test_case *it) {
    kv_tally tally = {0};
    kv_compare(&it->comparison, serial_executor(), NULL, &tally);
    return tally;
}

/* Five copies, so that both a vector and the tail after it hold one. */
static bool passes(const char *op, kv_dtype dtype, kv_tolerance tolerance, double a, double b,
                   double actual) {
    test_case it;
    kv_spec spec = vector_spec(kv_op_find(op), dtype, KV_CLASS_NONE, 5);
    spec.tolerance = tolerance;
    for (int k = 0; k < spec.input_count; k++)
        kv_fill_values(&spec.inputs[k], (kv_number[]){kv_number_real(k ? b : a)}, 1);
    case_open(&it, spec);
    for (int64_t i = 0; i < 5; i++)
        kv_number_store(it.spec.outputs->dtype, kv_number_real(actual),
                        kv_view_element(&it.comparison.output, i));
    int64_t mismatches = compare(&it).stats.mismatches;
    case_close(&it);
    cr_expect(mismatches == 0 || mismatches == 5, "%s: the sieve and the rules disagree", op);
    return mismatches == 0;
}

static kv_tolerance ulps(double limit) {
    return (kv_tolerance){.ulp = kv_given(limit)};
}

static const kv_tolerance usual = {0}, exact = {.base = KV_RULE_EXACT};

Test(rules, a_tie_must_round_to_even) {
    cr_expect(passes("add", KV_FLOAT32, usual, 1, 0x1p-24, 1));
    cr_expect_not(passes("add", KV_FLOAT32, usual, 1, 0x1p-24, 1 + 0x1p-23));
    cr_expect(passes("add", KV_FLOAT32, ulps(0.5), 1, 0x1p-24, 1 + 0x1p-23));
    cr_expect_not(passes("add", KV_FLOAT64, usual, 1, 0x1p-53, 1 + 0x1p-52));
}

Test(rules, mpfr_decides_what_the_screen_cannot_see) {
    cr_expect(passes("add", KV_FLOAT32, ulps(1), 1.5, 1e-30, 1.5 + 0x1p-23));
    cr_expect_not(passes("add", KV_FLOAT32, ulps(1), 1.5, 1e-30, 1.5 - 0x1p-23));
    /* tanh(1000) is just under 1, where ULPs are half the size. */
    cr_expect(passes("tanh", KV_FLOAT32, ulps(1), 1000, 0, 1 - 0x1p-24));
    cr_expect_not(passes("tanh", KV_FLOAT32, ulps(1.5), 1000, 0, 1 + 0x1p-23));
}

Test(rules, nan_and_infinity_match_only_themselves) {
    kv_tolerance loose = {.atol = kv_given(1e300), .rtol = kv_given(10)};
    cr_expect_not(passes("exp", KV_FLOAT32, loose, 1, 0, NAN));
    cr_expect_not(passes("exp", KV_FLOAT32, loose, 1, 0, INFINITY));
    cr_expect_not(passes("exp", KV_FLOAT32, loose, 100, 0, FLT_MAX));
    cr_expect_not(passes("exp", KV_FLOAT32, loose, 100, 0, -INFINITY));
    cr_expect_not(passes("log", KV_FLOAT32, loose, -1, 0, 0));
    cr_expect(passes("log", KV_FLOAT32, usual, -1, 0, NAN));
    cr_expect(passes("exp", KV_FLOAT64, usual, 1000, 0, INFINITY));
}

Test(rules, near_the_overflow_threshold_either_way_will_do) {
    cr_expect(passes("add", KV_FLOAT16, ulps(1), 65504, 0, INFINITY));
    cr_expect(passes("add", KV_FLOAT16, ulps(1), 65504, 40, 65504));
    cr_expect_not(passes("add", KV_FLOAT16, ulps(1), 65504, 64, 65504));
    cr_expect_not(passes("add", KV_FLOAT16, usual, 65504, 16, 65504));
    cr_expect_not(passes("add", KV_FLOAT16, usual, 65504, 15, INFINITY));
}

Test(rules, the_sign_of_zero_counts_only_where_asked) {
    cr_expect(passes("mul", KV_FLOAT32, usual, -1, 0, 0));
    cr_expect_not(passes("mul", KV_FLOAT32, (kv_tolerance){.signed_zero = true}, -1, 0, 0));
    cr_expect_not(passes("neg", KV_FLOAT32, usual, 0, 0, 0));
    cr_expect(passes("neg", KV_FLOAT32, usual, 0, 0, -0.0));
}

Test(rules, flushing_is_accepted_only_where_asked) {
    kv_tolerance flush = {.flush_subnormals = true};
    cr_expect_not(passes("log", KV_FLOAT32, usual, 1e-40, 0, -INFINITY));
    cr_expect(passes("log", KV_FLOAT32, flush, 1e-40, 0, -INFINITY));
    cr_expect(passes("mul", KV_FLOAT32, flush, 1e-20, 1e-20, 0));
    cr_expect_not(passes("mul", KV_FLOAT32, flush, 1e-15, 1e-15, 0));
}

Test(rules, other_sound_answers_pass_unless_exact) {
    cr_expect(passes("silu", KV_FLOAT32, usual, -INFINITY, 0, NAN));
    cr_expect_not(passes("silu", KV_FLOAT32, exact, -INFINITY, 0, NAN));
    cr_expect(passes("sign", KV_FLOAT32, usual, NAN, 0, 0));
    cr_expect(passes("true_divide", KV_INT32, exact, 16777217, 3, 5592405.5));
    cr_expect(passes("true_divide", KV_INT32, exact, 16777217, 5, 3355443.5));
    cr_expect(passes("true_divide", KV_INT32, exact, 16777217, 5, 3355443.25));
    cr_expect_not(passes("true_divide", KV_INT32, exact, 16777217, 5, 3355443));
}

Test(rules, a_limit_replaces_the_default_or_its_namesake_in_a_base) {
    kv_tolerance tight = {.atol = kv_given(1e-9)},
                 beside = {.base = KV_RULE_TORCH, .atol = kv_given(0)};
    cr_expect(passes("pow", KV_FLOAT32, usual, 3, 2, 9 + 0x1p-20));
    cr_expect_not(passes("pow", KV_FLOAT32, tight, 3, 2, 9 + 0x1p-20));
    cr_expect(passes("add", KV_FLOAT32, beside, 1, 0, 1 + 10 * 0x1p-23));
    cr_expect_not(passes("add", KV_FLOAT32, beside, 1, 0, 1 + 11 * 0x1p-23));
}

Test(rules, the_named_rules_have_their_own_limits) {
    kv_tolerance pto = {.base = KV_RULE_PTO}, cann = {.base = KV_RULE_CANN},
                 opencl = {.base = KV_RULE_OPENCL};
    cr_expect(passes("add", KV_FLOAT32, pto, 1, 0, 1.0009));
    cr_expect_not(passes("add", KV_FLOAT32, pto, 1, 0, 1.0011));
    cr_expect(passes("add", KV_FLOAT32, cann, 1, 0, 1 + 9 * 0x1p-13));
    cr_expect_not(passes("add", KV_FLOAT32, cann, 1, 0, 1 + 11 * 0x1p-13));
    cr_expect(passes("true_divide", KV_FLOAT32, opencl, 169, 13, 13 + 2 * 0x1p-20));
    cr_expect_not(passes("true_divide", KV_FLOAT32, opencl, 169, 13, 13 + 3 * 0x1p-20));
}

typedef struct {
    kv_reference_sink sink;
    const kv_comparison *comparison;
    int64_t mismatches;
} unsieved;

static bool judge_each(kv_reference_sink *self, const kv_reference_block *block) {
    unsieved *count = (unsieved *)self;
    for (int64_t i = 0; i < block->count; i++) {
        kv_number inputs[KV_MAX_OPERANDS],
            actual = kv_view_get(&count->comparison->output, block->first + i);
        kv_arguments_get(block->arguments, i, inputs);
        count->mismatches +=
            !kv_element_judge(&(kv_element){count->comparison, block, i, inputs, actual}).passes;
    }
    return true;
}

/* Moves each element a few steps along its bit patterns, across zeros and infinities too. */
static void disturb(const kv_view *output, int64_t reach) {
    for (int64_t i = 0; i < output->layout.storage; i++) {
        uint64_t bits = 0;
        memcpy(&bits, kv_view_element(output, i), kv_dtypes[output->dtype].size);
        bits += (uint64_t)kv_random_between(kv_random_word(7, 0, i), -reach, reach);
        memcpy(kv_view_element(output, i), &bits, kv_dtypes[output->dtype].size);
    }
}

static void check_sieve(const char *op, kv_dtype dtype, kv_tolerance tolerance, int64_t reach) {
    test_case it;
    kv_spec spec = vector_spec(kv_op_find(op), dtype, KV_CLASS_MIXED, 700);
    spec.tolerance = tolerance;
    case_open(&it, spec);
    kv_compare_write_expected(&it.comparison, serial_executor());
    cr_expect_eq(compare(&it).stats.mismatches, 0, "%s fails its own expected output", op);
    disturb(&it.comparison.output, reach);
    unsieved each = {{judge_each}, &it.comparison, 0};
    kv_reference_read(&it.comparison, 0, &each.sink);
    kv_tally tally = compare(&it);
    int64_t binned = 0;
    for (int bin = 0; bin < KV_ULP_BINS; bin++)
        binned += tally.stats.ulp_histogram[bin];
    cr_expect(tally.stats.mismatches == each.mismatches && each.mismatches > 0, "%s %s rule %d", op,
              kv_dtypes[dtype].name, tolerance.base);
    cr_expect_eq(binned, 700);
    case_close(&it);
}

static kv_tally compare_every_code(const char *op, kv_dtype dtype, int64_t copies) {
    test_case it;
    kv_spec spec = vector_spec(kv_op_find(op), dtype, KV_CLASS_TYPICAL, copies << 16);
    case_open(&it, spec);
    uint16_t *input = it.comparison.operands.inputs[0].storage,
             *output = it.comparison.output.storage;
    for (int64_t i = 0; i < copies << 16; i++)
        input[i] = (uint16_t)i;
    kv_compare_write_expected(&it.comparison, serial_executor());
    for (int64_t i = 0; i < copies << 16; i += 256)
        output[i + 77] ^= 8;
    kv_operands *operands = &it.comparison.operands;
    operands->prepared = kv_reference_of(&it.comparison)->prepare(operands, serial_executor());
    cr_expect_eq(operands->prepared != NULL, copies >= 4);
    kv_tally tally = compare(&it);
    free(operands->prepared);
    case_close(&it);
    return tally;
}

/* Four copies are enough for a table. */
Test(sieve, a_screen_table_changes_no_figure) {
    const char *ops[] = {"pow_scalar", "neg"};
    for (int i = 0; i < 2; i++) {
        kv_tally direct = compare_every_code(ops[i], KV_FLOAT16 + i, 1),
                 tabled = compare_every_code(ops[i], KV_FLOAT16 + i, 4);
        cr_expect(direct.stats.mismatches > 0);
        cr_expect_eq(tabled.stats.mismatches, 4 * direct.stats.mismatches);
        cr_expect_eq(tabled.measured, 4 * direct.measured);
        cr_expect_eq(tabled.bias_count, 4 * direct.bias_count);
        cr_expect_eq(tabled.stats.max_ulp, direct.stats.max_ulp);
    }
}

/* Blocks that are all finite, or all as screened, take shorter ways. */
Test(sieve, one_wrong_element_in_an_ordinary_block_is_found) {
    const char *ops[] = {"heaviside", "true_divide", "exp"};
    for (int i = 0; i < 3; i++)
        for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_BFLOAT16; dtype++)
            for (int64_t place = 0; place < 1100; place += 157) {
                test_case it;
                kv_spec spec = vector_spec(kv_op_find(ops[i]), dtype, KV_CLASS_TYPICAL, 1100);
                spec.tolerance = exact;
                case_open(&it, spec);
                kv_compare_write_expected(&it.comparison, serial_executor());
                *(uint8_t *)kv_view_element(&it.comparison.output, place) ^= 1;
                kv_tally tally = compare(&it);
                cr_expect(tally.stats.mismatches == 1 && tally.first_mismatch == place, "%s %s",
                          ops[i], kv_dtypes[dtype].name);
                case_close(&it);
            }
}

Test(sieve, it_passes_only_what_the_rules_pass) {
    const char *ops[] = {"exp", "mul", "remainder", "neg", "sigmoid"};
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_BFLOAT16; dtype++) {
            check_sieve(ops[i], dtype, ulps(1), 2);
            check_sieve(ops[i], dtype,
                        (kv_tolerance){.rtol = kv_given(3 * kv_dtypes[dtype].epsilon)}, 8);
            for (kv_rule rule = KV_RULE_DEFAULT; rule < KV_RULE_END; rule++)
                check_sieve(ops[i], dtype, (kv_tolerance){.base = rule},
                            rule == KV_RULE_EXACT ? 1 : 14);
        }
}
