/* Binary ops other than division and powers. */
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/bits.h"

#include <math.h>

static double add(double a, double b) {
    return a + b;
}

static long double add_wide(long double a, long double b) {
    return a + b;
}

static int64_t add_integers(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static double subtract(double a, double b) {
    return a - b;
}

static long double subtract_wide(long double a, long double b) {
    return a - b;
}

static int64_t subtract_integers(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static double multiply(double a, double b) {
    return a * b;
}

static long double multiply_wide(long double a, long double b) {
    return a * b;
}

static int64_t multiply_integers(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

/* The three commonest ops, with their double forms inlined. */
KV_INLINE bool screen_inline(const kv_arguments *restrict arguments,
                             kv_estimates *restrict estimates, double function(double, double)) {
    if (!kv_arguments_are_narrow(arguments))
        return false;
    for (int64_t i = 0; i < arguments->count; i++)
        estimates->high[i] = function(arguments->reals[0][i], arguments->reals[1][i]);
    return true;
}

KV_HOT static bool add_block(const kv_arguments *arguments, kv_estimates *estimates) {
    return screen_inline(arguments, estimates, add);
}

KV_HOT static bool subtract_block(const kv_arguments *arguments, kv_estimates *estimates) {
    return screen_inline(arguments, estimates, subtract);
}

KV_HOT static bool multiply_block(const kv_arguments *arguments, kv_estimates *estimates) {
    return screen_inline(arguments, estimates, multiply);
}

static double maximum(double a, double b) {
    return isnan(a) || a > b || (a == b && !signbit(a)) ? a : b;
}

static int64_t maximum_integer(int64_t a, int64_t b) {
    return kv_max(a, b);
}

static uint64_t maximum_uint64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static double minimum(double a, double b) {
    return -maximum(-a, -b);
}

static int64_t minimum_integer(int64_t a, int64_t b) {
    return kv_min(a, b);
}

static uint64_t minimum_uint64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

KV_HOT static bool heaviside_block(const kv_arguments *restrict arguments,
                                   kv_estimates *restrict estimates) {
    if (!kv_arguments_are_real(arguments))
        return false;
    double at_nan = arguments->spec->params[0].integer ? NAN : 0;
    for (int64_t i = 0; i < arguments->count; i++) {
        double x = arguments->reals[0][i], at_zero = arguments->reals[1][i];
        double step = x > 0 ? 1 : 0;
        step = x == 0 ? at_zero : step;
        estimates->high[i] = x != x ? at_nan : step;
    }
    return true;
}

static int64_t heaviside_integer(int64_t x, int64_t at_zero) {
    return x == 0 ? at_zero : x > 0;
}

static uint64_t heaviside_uint64(uint64_t x, uint64_t at_zero) {
    return x == 0 ? at_zero : 1;
}

const kv_op kv_arithmetic_ops[] = {
    {.name = "add",
     .aliases = "TADD TADDS",
     .meaning = "a + b; integers wrap",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary = {add, add_wide, mpfr_add},
                                            .rounds_right = true,
                                            .block = add_block,
                                            .integer = add_integers,
                                            .lookalikes = "sub mul"}},
    {.name = "sub",
     .aliases = "subtract TSUB TSUBS",
     .meaning = "a - b; integers wrap",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary = {subtract, subtract_wide, mpfr_sub},
                                            .rounds_right = true,
                                            .block = subtract_block,
                                            .integer = subtract_integers,
                                            .lookalikes = "add"}},
    {.name = "mul",
     .aliases = "multiply TMUL TMULS",
     .meaning = "a * b; integers wrap",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary = {multiply, multiply_wide, mpfr_mul},
                                            .rounds_right = true,
                                            .block = multiply_block,
                                            .integer = multiply_integers,
                                            .lookalikes = "add"}},
    {.name = "maximum",
     .aliases = "TMAX TMAXS",
     .meaning = "The larger; NaN if either is",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary.narrow = maximum,
                                            .integer = maximum_integer,
                                            .uint64 = maximum_uint64,
                                            .lookalikes = "minimum"}},
    {.name = "minimum",
     .aliases = "TMIN TMINS",
     .meaning = "The smaller; NaN if either is",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary.narrow = minimum,
                                            .integer = minimum_integer,
                                            .uint64 = minimum_uint64,
                                            .lookalikes = "maximum"}},
    {.name = "atan2",
     .aliases = "arctan2",
     .meaning = "The angle of the point (b, a)",
     .dtypes = KV_FLOATS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary = {atan2, atan2l, mpfr_atan2}, .ulp = 6}},
    {.name = "copysign",
     .meaning = "The magnitude of a with the sign of b",
     .dtypes = KV_FLOATS,
     .signature = &kv_binary,
     .signed_zero = true,
     .elementwise = &(const kv_elementwise){.binary.narrow = copysign}},
    {.name = "heaviside",
     .meaning = "0 below zero, 1 above, and the second input at either zero; NaN gives 0",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .params = {{"propagate_nan", NULL, KV_PARAM_BOOLEAN, 0, "NaN gives NaN, as in NumPy",
                 KV_POINTS(1)}},
     .elementwise = &(const kv_elementwise){.block = heaviside_block,
                                            .integer = heaviside_integer,
                                            .uint64 = heaviside_uint64,
                                            .typical = {{-1, 1}, {0, 1}},
                                            .typical_integer = {{-3, 3}}}},
    {0},
};
