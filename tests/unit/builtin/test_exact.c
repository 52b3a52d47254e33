/* Results that must be correctly rounded: casts, quotients and remainders. */
#include "tests/unit/builtin/fixture.h"

#include "kernels/tensor/convert.h"

#include <math.h>
#include <mpfr.h>

enum { POINTS = 4099 };

static void check_cast(const kv_view *in, kv_dtype dtype) {
    kv_view out = new_vector(dtype, elements_of(in));
    bool from_float = kv_dtypes[in->dtype].is_float, to_float = kv_dtypes[dtype].is_float;
    FOR_EACH_ISA(isa) {
        run_kernel(isa, (kernel_call){"cast", {in}, .output = &out});
        for (int64_t i = 0; i < elements_of(in); i++) {
            kv_number x = kv_view_get(in, i), actual = kv_view_get(&out, i);
            kv_number expected =
                dtype == KV_BOOL ? kv_number_integer(x.real != 0) : kv_number_round(x, dtype);
            bool in_range =
                x.real > (double)kv_dtypes[dtype].min && x.real < (double)kv_integer_top(dtype);
            if (from_float && !to_float && dtype != KV_BOOL && !in_range)
                continue;
            if (to_float ? !same_value(actual.real, expected.real)
                         : kv_number_widened(actual) != kv_number_widened(expected))
                cr_assert_fail("%s %a to %s on %s gives %a", kv_dtypes[in->dtype].name, x.real,
                               kv_dtypes[dtype].name, isa->name, actual.real);
        }
    }
}

Test(cast, every_pair_of_dtypes) {
    for (kv_dtype from = KV_FLOAT64; from < KV_DTYPE_END; from++) {
        kv_view in = new_vector(from, 1027);
        fill_with_bits(&in);
        for (int i = 0; i < 300 && from != KV_BOOL; i++)
            set_real(&in, i, random_between(-200, 200));
        for (kv_dtype to = KV_FLOAT64; to < KV_DTYPE_END; to++)
            check_cast(&in, to);
    }
}

/* Every value widens exactly, and doubles a hair to each side of every tie narrow the right way. */
Test(cast, every_narrow_float_and_tie) {
    for (kv_dtype dtype = KV_FLOAT16; dtype <= KV_FLOAT8_E5M2; dtype++) {
        int64_t codes = 1 << 8 * kv_dtypes[dtype].size;
        kv_view all = new_vector(dtype, codes), ties = new_vector(KV_FLOAT64, 3 * codes);
        for (int64_t code = 0; code < codes; code++) {
            memcpy(kv_view_element(&all, code), &code, kv_dtypes[dtype].size);
            double value = get_real(&all, code),
                   tie = value + copysign(kv_ulp(dtype, value) / 2, value);
            for (int side = 0; side < 3; side++)
                set_real(&ties, 3 * code + side, tie * (1 + (side - 1) * 0x1p-40));
        }
        check_cast(&all, KV_FLOAT32);
        check_cast(&ties, dtype);
    }
}

Test(cast, large_integers_round_once) {
    kv_view in = new_vector(KV_INT64, 6 * 54);
    for (int i = 0; i < 6 * 54; i++)
        set_integer(&in, i, (i % 2 ? -1 : 1) * ((INT64_C(257) << (i / 6)) + i % 3 - 1));
    check_cast(&in, KV_BFLOAT16);
}

/* Rounds to odd first, so that the dtype's rounding is the only one that counts. */
static double round_exact(mpfr_t value, kv_dtype dtype) {
    if (dtype == KV_FLOAT64)
        return mpfr_get_d(value, MPFR_RNDN);
    double truncated = mpfr_get_d(value, MPFR_RNDZ);
    return kv_round_to(
        dtype, kv_bits_double(kv_double_bits(truncated) | (mpfr_cmp_d(value, truncated) != 0)));
}

static double divide_exactly(const char *op, double a, double b, kv_dtype dtype) {
    MPFR_DECL_INIT(result, 2200);
    if (strcmp(op, "floor_divide") == 0) {
        mpfr_set_d(result, a, MPFR_RNDN);
        mpfr_div_d(result, result, b, MPFR_RNDD);
        mpfr_floor(result, result);
    } else {
        double rest = fmod(a, b);
        mpfr_set_d(result, rest, MPFR_RNDN);
        if (strcmp(op, "remainder") == 0 && rest != 0 && (rest < 0) != (b < 0))
            mpfr_add_d(result, result, b, MPFR_RNDN);
    }
    return round_exact(result, dtype);
}

static const char *const divisions[] = {"fmod", "remainder", "floor_divide"};

/* Half the pairs are any bits. The rest have quotients around the size where wholes run out. */
static void fill_division(const kv_view *a, const kv_view *b) {
    fill_with_bits(a);
    fill_with_bits(b);
    for (int i = 0; i < POINTS; i++) {
        double quotient = round(exp2(random_between(0, kv_dtypes[a->dtype].precision + 4)));
        if (i % 2)
            set_real(a, i, get_real(b, i) * (i % 4 == 1 ? quotient : -quotient));
        if (!isfinite(get_real(a, i)) || !isfinite(get_real(b, i)) || get_real(b, i) == 0) {
            set_real(a, i, kv_dtypes[a->dtype].max_finite);
            set_real(b, i, kv_dtypes[a->dtype].min_subnormal * (i % 100 + 1));
        }
    }
}

Test(division, floats_round_once_at_any_quotient) {
    for (kv_dtype dtype = KV_FLOAT64; dtype <= KV_BFLOAT16; dtype++) {
        kv_view a = new_vector(dtype, POINTS), b = new_vector(dtype, POINTS),
                out = new_vector(dtype, POINTS);
        fill_division(&a, &b);
        for (int op = 0; op < COUNT_OF(divisions); op++)
            FOR_EACH_ISA(isa) {
                run_kernel(isa, (kernel_call){divisions[op], {&a, &b}, .output = &out});
                for (int i = 0; i < POINTS; i++)
                    if (get_real(&out, i) !=
                        divide_exactly(divisions[op], get_real(&a, i), get_real(&b, i), dtype))
                        cr_assert_fail("%s(%a, %a) in %s on %s gives %a", divisions[op],
                                       get_real(&a, i), get_real(&b, i), kv_dtypes[dtype].name,
                                       isa->name, get_real(&out, i));
            }
    }
}

static int64_t divide_integers(int op, __int128 a, __int128 b) {
    bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
    const __int128 results[] = {a % b, a % b + (rounds_down ? b : 0), a / b - rounds_down};
    return (int64_t)results[op];
}

Test(division, integers_wrap_and_never_trap) {
    for (kv_dtype dtype = KV_INT64; dtype <= KV_UINT8; dtype++) {
        const int64_t edges[] = {
            kv_dtypes[dtype].min, kv_dtypes[dtype].max, -1, 0, 1, 7, -7, 42309891};
        kv_view a = new_vector(dtype, 8), b = new_packed(dtype, (kv_shape){2, {8, 1}});
        kv_view out = new_packed(dtype, (kv_shape){2, {8, 8}});
        for (int i = 0; i < 8; i++) {
            set_integer(&a, i, edges[i]);
            set_integer(&b, i, edges[i]);
        }
        for (int op = 0; op < COUNT_OF(divisions); op++)
            FOR_EACH_ISA(isa) {
                run_kernel(isa, (kernel_call){divisions[op], {&a, &b}, .output = &out});
                for (int i = 0; i < 64; i++) {
                    int64_t x = kv_view_get(&a, i % 8).integer, y = kv_view_get(&b, i / 8).integer;
                    if (y != 0)
                        cr_assert_eq(
                            kv_view_get(&out, i).integer,
                            kv_number_round(kv_number_integer(divide_integers(op, x, y)), dtype)
                                .integer);
                }
            }
    }
}

/* Small dividends are divided as floats. These quotients fall just short of whole numbers. */
Test(division, int32_is_exact_on_both_sides_of_the_floats_range) {
    kv_view a = new_vector(KV_INT32, POINTS), b = new_vector(KV_INT32, POINTS);
    kv_view out = new_vector(KV_INT32, POINTS);
    for (int i = 0; i < POINTS; i++) {
        int64_t divisor = (int64_t)exp2(random_between(0, 22)), limit = 1 << (22 + i / 1024);
        set_integer(&a, i, (i % 2 ? -1 : 1) * (limit / divisor * divisor - 1));
        set_integer(&b, i, i % 3 ? divisor : -divisor);
    }
    for (int op = 0; op < COUNT_OF(divisions); op++)
        FOR_EACH_ISA(isa) {
            run_kernel(isa, (kernel_call){divisions[op], {&a, &b}, .output = &out});
            for (int i = 0; i < POINTS; i++)
                check_value(&out, i,
                            (double)divide_integers(op, kv_view_get(&a, i).integer,
                                                    kv_view_get(&b, i).integer));
        }
}

/* All codes but the last, so that there is a tail. */
Test(signs, of_16_bit_floats_change_no_other_bit) {
    enum { CODES = 0xffff };
    for (kv_dtype dtype = KV_FLOAT16; dtype <= KV_BFLOAT16; dtype++) {
        kv_view x = new_vector(dtype, CODES), y = new_vector(dtype, CODES);
        kv_view out = new_vector(dtype, CODES);
        uint16_t *codes = x.storage, *signs = y.storage, *results = out.storage;
        for (int i = 0; i < CODES; i++)
            codes[i] = (uint16_t)i;
        fill_with_bits(&y);
        FOR_EACH_ISA(isa) {
            int wrong = 0;
            run_kernel(isa, (kernel_call){"abs", {&x}, .output = &out});
            for (int i = 0; i < CODES; i++)
                wrong += results[i] != i % 0x8000;
            run_kernel(isa, (kernel_call){"neg", {&x}, .output = &out});
            for (int i = 0; i < CODES; i++)
                wrong += results[i] != (i + 0x8000) % 0x10000;
            run_kernel(isa, (kernel_call){"copysign", {&x, &y}, .output = &out});
            for (int i = 0; i < CODES; i++)
                wrong += results[i] != i % 0x8000 + signs[i] / 0x8000 * 0x8000;
            cr_assert_eq(wrong, 0, "%s on %s", kv_dtypes[dtype].name, isa->name);
        }
    }
}

static void check_as_float32(const kv_builtin_isa *isa, kernel_call call) {
    kv_view wide[2], exact = new_vector(KV_FLOAT32, POINTS);
    const kv_view *out = call.output;
    run_kernel(isa, call);
    for (int k = 0; k < 2 && call.inputs[k]; k++) {
        wide[k] = new_vector(KV_FLOAT32, POINTS);
        run_kernel(isa, (kernel_call){"cast", {call.inputs[k]}, .output = &wide[k]});
        call.inputs[k] = &wide[k];
    }
    call.output = &exact;
    run_kernel(isa, call);
    for (int i = 0; i < POINTS; i++)
        check_number(out, i, kv_view_get(&exact, i));
}

/* These ops convert 16-bit floats themselves. */
Test(halves, give_the_float32_result_rounded) {
    const char *const unary[] = {"sign",       "ceil",        "floor",     "round",      "trunc",
                                 "square",     "sqrt",        "rsqrt",     "reciprocal", "relu",
                                 "leaky_relu", "hardsigmoid", "hardswish", "gelu"};
    const char *const binary[] = {"add",     "sub",     "mul",      "true_divide",
                                  "maximum", "minimum", "heaviside"};
    for (kv_dtype dtype = KV_FLOAT16; dtype <= KV_BFLOAT16; dtype++) {
        kv_view x = new_vector(dtype, POINTS), y = new_vector(dtype, POINTS);
        kv_view out = new_vector(dtype, POINTS);
        fill_with_bits(&x);
        fill_with_bits(&y);
        for (int i = 0; i < POINTS; i += 3) {
            set_real(&x, i, i % 7 ? random_between(-5, 5) : 0);
            set_real(&y, i, random_between(-5, 5));
        }
        FOR_EACH_ISA(isa) {
            for (int op = 0; op < COUNT_OF(unary); op++)
                check_as_float32(
                    isa,
                    (kernel_call){unary[op], {&x}, &out, .params = {{"negative_slope", 0.375, 0}}});
            for (int op = 0; op < COUNT_OF(binary); op++)
                check_as_float32(
                    isa,
                    (kernel_call){binary[op], {&x, &y}, &out, .params = {{"propagate_nan", 1, 1}}});
        }
    }
}
