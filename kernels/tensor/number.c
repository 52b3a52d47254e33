#include "kernels/tensor/number.h"

#include "kernels/tensor/convert.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

kv_number kv_number_real(double value) {
    kv_number number = {.real = value};
    if (fabs(value) < 0x1p63)
        number.integer = (int64_t)value;
    else if (!isnan(value))
        number.integer = value < 0 ? INT64_MIN : INT64_MAX;
    if (value >= 0x1p63)
        number.excess = (value < 0x1p64 ? (uint64_t)value : UINT64_MAX) - INT64_MAX;
    return number;
}

kv_number kv_number_integer(int64_t value) {
    return (kv_number){.real = (double)value, .integer = value, .is_integer = true};
}

kv_number kv_number_unsigned(uint64_t value) {
    uint64_t excess = value > INT64_MAX ? value - INT64_MAX : 0;
    return (kv_number){(double)value, (int64_t)(value - excess), excess, .is_integer = true};
}

kv_number kv_number_in(kv_dtype dtype, int64_t widened) {
    return dtype == KV_UINT64 ? kv_number_unsigned((uint64_t)widened) : kv_number_integer(widened);
}

int64_t kv_number_saturated(kv_number number, kv_dtype dtype) {
    if (dtype == KV_UINT64 && number.excess)
        return kv_number_widened(number);
    return kv_min(kv_max(number.integer, kv_dtypes[dtype].min), kv_dtypes[dtype].max);
}

bool kv_number_is_below(kv_number a, kv_number b) {
    if (a.real != b.real)
        return a.real < b.real;
    return a.integer < b.integer || a.excess < b.excess;
}

bool kv_number_fits(kv_number number, kv_dtype dtype) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    bool whole = number.is_integer || (number.real == trunc(number.real) &&
                                       number.real >= -0x1p63 && number.real < 0x1p64);
    return traits->is_float ||
           (whole && number.integer >= traits->min && number.integer <= traits->max &&
            (!number.excess || dtype == KV_UINT64));
}

kv_number kv_number_round(kv_number number, kv_dtype dtype) {
    uint64_t element;
    kv_number_store(dtype, number, &element);
    return kv_number_load(dtype, &element);
}

kv_number kv_number_load(kv_dtype dtype, const void *element) {
    uint64_t copy[1];
    memcpy(copy, element, kv_dtypes[dtype].size);
    if (kv_dtypes[dtype].is_float) {
        double real;
        kv_widen_reals(dtype, copy, 1, &real);
        return kv_number_real(real);
    }
    int64_t integer;
    kv_widen_integers(dtype, copy, 1, &integer);
    return kv_number_in(dtype, integer);
}

void kv_number_store(kv_dtype dtype, kv_number number, void *element) {
    uint64_t copy[1];
    int64_t widened = kv_number_widened(number);
    if (kv_dtypes[dtype].is_float) {
        bool rounds_again = number.is_integer && dtype != KV_FLOAT64;
        double real = rounds_again
                          ? kv_integer_to_odd(number.excess ? KV_UINT64 : KV_INT64, widened)
                          : number.real;
        kv_narrow_reals(dtype, &real, 1, copy);
    } else {
        bool wraps = number.is_integer || dtype == KV_UINT64;
        kv_narrow_integers(dtype, wraps ? &widened : &number.integer, 1, copy);
    }
    memcpy(element, copy, kv_dtypes[dtype].size);
}

static int fewest_digits(double value, kv_dtype dtype) {
    kv_dtype precision = kv_dtypes[dtype].is_float ? dtype : KV_FLOAT64;
    /* Everyday magnitudes start with their whole digits, so that 100 isn't 1e+02. */
    int digits = fabs(value) >= 1 && fabs(value) < 1e9 ? (int)log10(fabs(value)) + 1 : 1;
    for (; digits < 17; digits++) {
        kv_number_text out;
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (kv_round_to(precision, strtod(out.text, NULL)) == value)
            break;
    }
    return digits;
}

kv_number_text kv_number_format(kv_number number, kv_dtype dtype) {
    kv_number_text out;
    double value = isnan(number.real) ? NAN : number.real;
    if (number.is_integer && number.excess)
        snprintf(out.text, sizeof out.text, "%" PRIu64, (uint64_t)kv_number_widened(number));
    else if (number.is_integer)
        snprintf(out.text, sizeof out.text, "%" PRId64, number.integer);
    else
        snprintf(out.text, sizeof out.text, "%.*g", fewest_digits(value, dtype), value);
    return out;
}

kv_number_text kv_number_format_beside(kv_number number, kv_number other, kv_dtype dtype) {
    kv_number_text out = kv_number_format(number, dtype);
    int digits = fewest_digits(other.real, dtype);
    if (number.is_integer || !(fabs(number.real - other.real) < fabs(other.real) / 2) ||
        digits <= fewest_digits(number.real, dtype))
        return out;
    int length = snprintf(out.text, sizeof out.text, "%#.*g", digits, number.real);
    if (out.text[length - 1] == '.')
        out.text[length - 1] = '\0';
    return out;
}
