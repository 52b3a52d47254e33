#include "kernels/tensor/convert.h"
#include "kernels/tensor/number.h"

#include <criterion/criterion.h>
#include <math.h>
#include <mpfr.h>

static const kv_dtype small_floats[] = {KV_FLOAT16, KV_BFLOAT16, KV_FLOAT8_E4M3FN, KV_FLOAT8_E5M2};

static uint32_t sign_bit(kv_dtype dtype) {
    return 1U << (kv_dtypes[dtype].size * 8 - 1);
}

static double decode(kv_dtype dtype, uint32_t code) {
    return kv_number_load(dtype, &code).real;
}

static uint32_t encode(kv_dtype dtype, double value) {
    uint32_t code = 0;
    kv_number_store(dtype, kv_number_real(value), &code);
    return code;
}

/* From the format's definition, and carrying on past the largest finite value. */
static double defined_value(kv_dtype dtype, uint32_t code) {
    int fraction_bits = kv_dtypes[dtype].precision - 1;
    uint32_t exponent = code >> fraction_bits, fraction = code & ((1U << fraction_bits) - 1);
    double steps = exponent ? ldexp(fraction + (1U << fraction_bits), (int)exponent - 1) : fraction;
    return steps * kv_dtypes[dtype].min_subnormal;
}

Test(convert, every_small_float_widens_to_its_defined_value) {
    for (size_t d = 0; d < 4; d++) {
        kv_dtype dtype = small_floats[d];
        int wrong = 0, infinities = 0;
        for (uint32_t code = 0; code < sign_bit(dtype); code++) {
            double value = decode(dtype, code), negative = decode(dtype, code | sign_bit(dtype));
            bool finite = defined_value(dtype, code) <= kv_dtypes[dtype].max_finite;
            wrong += finite ? value != defined_value(dtype, code) : isfinite(value);
            wrong += kv_double_bits(negative) != (kv_double_bits(value) | UINT64_C(1) << 63);
            infinities += isinf(value) != 0;
        }
        cr_expect_eq(wrong, 0, "%s", kv_dtypes[dtype].name);
        cr_expect_eq(infinities, kv_dtypes[dtype].has_infinity);
    }
}

Test(convert, every_boundary_of_a_small_float_rounds_once_to_even) {
    for (size_t d = 0; d < 4; d++) {
        kv_dtype dtype = small_floats[d];
        int wrong = 0;
        for (uint32_t code = 0; defined_value(dtype, code) <= kv_dtypes[dtype].max_finite; code++) {
            double value = defined_value(dtype, code),
                   tie = (value + defined_value(dtype, code + 1)) / 2;
            wrong += encode(dtype, value) != code;
            wrong += encode(dtype, -value) != (code | sign_bit(dtype));
            wrong += encode(dtype, nextafter(tie, 0)) != code;
            wrong += encode(dtype, tie) != code + code % 2;
            wrong += encode(dtype, nextafter(tie, INFINITY)) != code + 1;
        }
        cr_expect_eq(wrong, 0, "%s", kv_dtypes[dtype].name);
        cr_expect(isnan(kv_round_to(dtype, NAN)));
        cr_expect(kv_dtypes[dtype].has_infinity ? kv_round_to(dtype, -1e300) == -INFINITY
                                                : isnan(kv_round_to(dtype, -1e300)));
    }
}

Test(convert, blocks_agree_with_single_values) {
    static uint16_t codes[65536], again[65536];
    static double values[65536];
    for (uint32_t code = 0; code < 65536; code++)
        codes[code] = (uint16_t)code;
    for (kv_dtype dtype = KV_FLOAT16; dtype <= KV_BFLOAT16; dtype++) {
        kv_widen_reals(dtype, codes, 65536, values);
        kv_narrow_reals(dtype, values, 65536, again);
        int wrong = 0;
        for (uint32_t code = 0; code < 65536; code++)
            wrong += isnan(values[code])
                         ? !isnan(decode(dtype, again[code]))
                         : values[code] != decode(dtype, code) || again[code] != code;
        cr_expect_eq(wrong, 0);
    }
}

/* Around each tie, at every scale that a double has, NaNs included. */
Test(convert, blocks_round_as_single_values_do) {
    enum { COUNT = 24 };
    for (kv_dtype dtype = KV_FLOAT16; dtype <= KV_BFLOAT16; dtype++) {
        int wrong = 0, shift = 52 - kv_dtypes[dtype].precision;
        for (uint64_t top = 0; top < 1 << 15; top++) {
            double values[COUNT];
            uint16_t codes[COUNT];
            for (uint64_t i = 0; i < COUNT; i++)
                values[i] = kv_bits_double((top << 49) + ((i / 3 - 4) << shift) + i % 3 - 1);
            kv_narrow_reals(dtype, values, COUNT, codes);
            for (int i = 0; i < COUNT; i++)
                wrong += codes[i] != encode(dtype, values[i]);
        }
        cr_expect_eq(wrong, 0, "%s", kv_dtypes[dtype].name);
    }
}

Test(convert, an_int64_rounds_once) {
    MPFR_DECL_INIT(rounded, 24);
    int wrong = 0;
    for (int shift = 25; shift < 63; shift++)
        for (int64_t step = -1; step <= 1; step++) {
            int64_t value = -((INT64_C(1) << shift) + (INT64_C(1) << (shift - 24)) + step);
            mpfr_set_si(rounded, value, MPFR_RNDN);
            wrong += kv_number_round(kv_number_integer(value), KV_FLOAT32).real !=
                     mpfr_get_d(rounded, MPFR_RNDN);
        }
    cr_expect_eq(wrong, 0);
}

Test(convert, numbers_print_in_their_dtypes_fewest_digits) {
    cr_expect_str_eq(kv_number_format(kv_number_real(0.1F), KV_FLOAT32).text, "0.1");
    cr_expect_str_eq(kv_number_format(kv_number_real(13.000001F), KV_FLOAT32).text, "13.000001");
    cr_expect_str_eq(kv_number_format(kv_number_real(100), KV_FLOAT16).text, "100");
    cr_expect_str_eq(kv_number_format(kv_number_integer(INT64_MIN), KV_INT64).text,
                     "-9223372036854775808");
}

Test(convert, dtypes_are_found_by_the_spellings_users_have) {
    cr_expect_eq(kv_dtype_find("torch.float32"), KV_FLOAT32);
    cr_expect_eq(kv_dtype_find("DT_FLOAT16"), KV_FLOAT16);
    cr_expect_eq(kv_dtype_find("bfloat16_t"), KV_BFLOAT16);
    cr_expect_eq(kv_dtype_find("Half"), KV_FLOAT16);
    cr_expect_eq(kv_dtype_find("float33"), KV_NO_DTYPE);
    cr_expect_eq(kv_dtype_find(""), KV_NO_DTYPE);
}
