/* Holds every elementwise float screen to MPFR: within its stated doubt, and rounding the same. */
#include "daemon/judge/inputs/generate.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/convert.h"
#include "tests/unit/judge/cases.h"
#include "tests/unit/serial_executor.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

/* MPFR is slow, so only `tests/run full` takes long vectors and every 16-bit value. */
static bool is_sampled(void) {
    const char *full = getenv("KEVAL_TEST_FULL");
    return !full || !*full || getenv("KEVAL_TEST_SAMPLE");
}

static bool is_op(const kv_spec *spec, const char *name) {
    return strcmp(spec->op->name, name) == 0;
}

static void choose(mpfr_t result, bool first, double a, double b) {
    mpfr_set_d(result, first ? a : b, MPFR_RNDN);
}

/* The ops whose screens are exact have no MPFR form in the catalogue, so here is another. */
static bool restate_in_mpfr(const kv_spec *spec, const kv_number *x, mpfr_t result) {
    static const struct {
        const char *name;
        int (*unary)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
        int (*binary)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
    } forms[] = {{"abs", .unary = mpfr_abs},
                 {"neg", .unary = mpfr_neg},
                 {"ceil", .unary = mpfr_rint_ceil},
                 {"floor", .unary = mpfr_rint_floor},
                 {"round", .unary = mpfr_rint_roundeven},
                 {"trunc", .unary = mpfr_rint_trunc},
                 {"cast", .unary = mpfr_set},
                 {"fmod", .binary = mpfr_fmod},
                 {"maximum", .binary = mpfr_max},
                 {"minimum", .binary = mpfr_min},
                 {"relu", .binary = mpfr_dim}};
    MPFR_DECL_INIT(a, 64);
    MPFR_DECL_INIT(b, 64);
    mpfr_set_ld(a, x[0].is_integer ? (long double)x[0].integer + x[0].excess : x[0].real,
                MPFR_RNDN);
    mpfr_set_d(b, x[1].real, MPFR_RNDN);
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (is_op(spec, forms[i].name)) {
            if (mpfr_unordered_p(a, b))
                mpfr_set_nan(result);
            else
                forms[i].unary ? forms[i].unary(result, a, MPFR_RNDN)
                               : forms[i].binary(result, a, b, MPFR_RNDN);
            return true;
        }
    if (is_op(spec, "sign"))
        choose(result, mpfr_nan_p(a), NAN, mpfr_sgn(a));
    else if (is_op(spec, "heaviside"))
        choose(result, mpfr_zero_p(a), x[1].real,
               mpfr_nan_p(a) && spec->params[0].integer ? NAN : (double)(mpfr_sgn(a) > 0));
    else if (is_op(spec, "where"))
        choose(result, x[0].integer, x[1].real, x[2].real);
    else if (is_op(spec, "copysign"))
        mpfr_setsign(result, a, signbit(x[1].real), MPFR_RNDN);
    else if (is_op(spec, "clamp"))
        choose(result, mpfr_nan_p(a), NAN,
               fmin(fmax(x[0].real, spec->params[0].real), spec->params[1].real));
    else
        return false;
    return true;
}

/* Rounds to the dtype's grid in MPFR alone. */
static double round_in_mpfr(kv_dtype dtype, const mpfr_t exact) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    if (!mpfr_regular_p(exact))
        return kv_round_to(dtype, mpfr_get_d(exact, MPFR_RNDN));
    long last_place = kv_max(mpfr_get_exp(exact) - traits->precision, ilogb(traits->min_subnormal));
    mpfr_t steps;
    mpfr_init2(steps, mpfr_get_prec(exact));
    mpfr_div_2si(steps, exact, last_place, MPFR_RNDN);
    mpfr_roundeven(steps, steps);
    mpfr_mul_2si(steps, steps, last_place, MPFR_RNDN);
    double value = mpfr_get_d(steps, MPFR_RNDN);
    mpfr_clear(steps);
    return fabs(value) <= traits->max_finite ? value
           : traits->has_infinity            ? value * INFINITY
                                             : NAN;
}

static bool is_same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* Far outside the dtype's range, a screen need only round the same. */
static bool is_within_doubt(kv_dtype dtype, const kv_reference_block *block, int64_t i,
                            const mpfr_t exact, double rounded) {
    double high = block->high[i];
    if (!isfinite(high) || !mpfr_number_p(exact) || (dtype != KV_FLOAT64 && fabs(high) < 1e-200))
        return is_same(kv_round_to(dtype, high), rounded);
    MPFR_DECL_INIT(error, 128);
    mpfr_sub_d(error, exact, high, MPFR_RNDN);
    mpfr_sub_d(error, error, block->low ? block->low[i] : 0, MPFR_RNDN);
    long double underflow = dtype == KV_FLOAT64 && block->relative_doubt > 0 ? 0x1p-1075L : 0;
    return fabsl(mpfr_get_ld(error, MPFR_RNDZ)) <=
               block->relative_doubt * fabsl(high) + underflow &&
           (!block->rounds_right || is_same(kv_round_to(dtype, high), rounded));
}

static bool check_element(const test_case *it, const kv_arguments *arguments,
                          const kv_reference_block *block, int64_t i) {
    const kv_spec *spec = &it->spec;
    kv_number x[KV_MAX_OPERANDS] = {{0}};
    kv_arguments_get(arguments, i, x);
    mpfr_t exact;
    mpfr_init2(exact, KV_EXACT_BITS);
    if (!restate_in_mpfr(spec, x, exact))
        kv_elementwise_exact(spec, x, exact);
    double rounded = round_in_mpfr(spec->outputs->dtype, exact),
           expected = kv_view_get(&it->comparison.output, block->first + i).real;
    bool right = is_same(expected, rounded) &&
                 is_within_doubt(spec->outputs->dtype, block, i, exact, rounded);
    mpfr_clear(exact);
    if (!right)
        cr_expect(false, "%s %s (%a, %a): screen %a, expected %a, MPFR %a", spec->op->name,
                  kv_dtypes[spec->dtype].name, x[0].real, x[1].real, block->high[i], expected,
                  rounded);
    return right;
}

static void check_case(kv_spec spec) {
    test_case it;
    kv_view inputs[KV_MAX_OPERANDS];
    kv_arguments arguments;
    kv_estimates estimates;
    case_open(&it, spec);
    kv_inputs_broadcast(&it.comparison.operands, inputs);
    kv_compare_write_expected(&it.comparison, serial_executor());
    int64_t elements = it.spec.outputs->layout.storage;
    bool right = true;
    for (int64_t first = 0; right && first < elements; first += KV_BLOCK) {
        kv_arguments_read(&arguments, &it.spec, inputs, first, kv_min(KV_BLOCK, elements - first));
        kv_reference_block block = kv_elementwise_screen(&arguments, &estimates);
        block.first = first;
        for (int64_t i = 0; right && i < block.count; i++)
            right = check_element(&it, &arguments, &block, i);
    }
    cr_expect(right && elements > 0);
    case_close(&it);
    mpfr_free_cache();
}

static void check_op(const kv_op *op, kv_dtype dtype) {
    int64_t length = is_sampled() ? 150 : op->signature->inputs.count == 1 ? 1500 : 6000;
    for (kv_input_class input_class = KV_CLASS_TYPICAL; input_class <= KV_CLASS_SPECIAL;
         input_class++)
        check_case(vector_spec(op, dtype, input_class, length));
    if (op->signature->inputs.count == 1 && kv_dtypes[dtype].size == 2 && !is_sampled())
        check_case(vector_spec(op, dtype, KV_CLASS_EXHAUSTIVE, 0));
    for (int setting = 0; setting < op->params[0].probes.count; setting++) {
        kv_spec spec = vector_spec(op, dtype, KV_CLASS_MIXED, length);
        for (int i = 0; i < kv_op_param_count(op); i++) {
            spec.params[i] = kv_number_real(op->params[i].probes.values[setting]);
            spec.param_given[i] = true;
        }
        check_case(spec);
    }
}

static void check_every_op(kv_dtype dtype) {
    const kv_op *op;
    for (size_t i = 0; (op = kv_op_at(i)); i++)
        if (op->elementwise && (op->dtypes & 1U << dtype) &&
            kv_dtypes[kv_dtype_choice_of(op->signature->outputs.at, dtype).usual].is_float)
            check_op(op, dtype);
}

Test(reference, float64_screens_agree_with_mpfr) {
    check_every_op(KV_FLOAT64);
}

Test(reference, float32_screens_agree_with_mpfr) {
    check_every_op(KV_FLOAT32);
}

Test(reference, float16_screens_agree_with_mpfr) {
    check_every_op(KV_FLOAT16);
}

Test(reference, bfloat16_screens_agree_with_mpfr) {
    check_every_op(KV_BFLOAT16);
}

Test(reference, casts_to_floats_and_integer_quotients_agree_with_mpfr) {
    check_op(kv_op_find("true_divide"), KV_INT32);
    check_op(kv_op_find("true_divide"), KV_INT64);
    for (kv_dtype from = KV_FLOAT64; from < KV_DTYPE_END; from++)
        for (kv_dtype to = KV_FLOAT64; to <= KV_FLOAT8_E5M2; to++) {
            kv_spec spec = vector_spec(kv_op_find("cast"), from, KV_CLASS_MIXED, 3000);
            spec.outputs->dtype = to;
            check_case(spec);
        }
}
