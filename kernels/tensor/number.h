/* One value of any dtype, without losing a 64-bit integer's digits in a double. */
#pragma once

#include "kernels/tensor/dtype.h"

/* All members are always set: `real` is the nearest double, `integer` truncates and saturates. */
typedef struct {
    double real;
    int64_t integer;
    uint64_t excess; /* what `integer` lost by saturating upward, as far as UINT64_MAX */
    bool is_integer; /* `integer` + `excess` is the exact value */
} kv_number;

kv_number kv_number_real(double value);
kv_number kv_number_integer(int64_t value);
kv_number kv_number_unsigned(uint64_t value);

/* From and to an integer as blocks hold it. */
kv_number kv_number_in(kv_dtype dtype, int64_t widened);
static inline int64_t kv_number_widened(kv_number number) {
    return (int64_t)((uint64_t)number.integer + number.excess);
}

/* An integer dtype's nearest value, after truncation, as blocks hold it. */
int64_t kv_number_saturated(kv_number number, kv_dtype dtype);

/* Exact, even between integers that one double stands for. */
bool kv_number_is_below(kv_number a, kv_number b);

/* Whether an integer dtype holds the number exactly. Any number fits a float dtype, by rounding. */
bool kv_number_fits(kv_number number, kv_dtype dtype);

/* The number as `dtype` stores it: rounded once, or wrapped. */
kv_number kv_number_round(kv_number number, kv_dtype dtype);

kv_number kv_number_load(kv_dtype dtype, const void *element);
void kv_number_store(kv_dtype dtype, kv_number number, void *element);

/* The fewest digits that read back as the same value of `dtype`, for messages. */
typedef struct {
    char text[32];
} kv_number_text;
kv_number_text kv_number_format(kv_number number, kv_dtype dtype);

/* The same, but with as many digits as `other` needs, if that is close: 64.38 beside 64.44. */
kv_number_text kv_number_format_beside(kv_number number, kv_number other, kv_dtype dtype);
