/* Signs, rounding to whole numbers, and the simplest powers. */
#include "daemon/ops/elementwise/approximations.h"

#include <math.h>

static int64_t negate_integer(int64_t a, int64_t unused) {
    (void)unused;
    return (int64_t)(0 - (uint64_t)a);
}

static int64_t absolute_integer(int64_t a, int64_t unused) {
    return a < 0 ? negate_integer(a, unused) : a;
}

static uint64_t absolute_uint64(uint64_t a, uint64_t unused) {
    (void)unused;
    return a;
}

static int64_t sign_integer(int64_t a, int64_t unused) {
    (void)unused;
    return (a > 0) - (a < 0);
}

static uint64_t sign_uint64(uint64_t a, uint64_t unused) {
    (void)unused;
    return a > 0;
}

static int64_t square_integer(int64_t a, int64_t unused) {
    (void)unused;
    return (int64_t)((uint64_t)a * (uint64_t)a);
}

static double negate(double x) {
    return -x;
}

static double sign(double x) {
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static bool sign_accepts(const kv_spec *spec, const kv_number *inputs, kv_number actual) {
    (void)spec;
    return isnan(inputs[0].real) && actual.real == 0;
}

static double reciprocal(double x) {
    return 1 / x;
}

static long double reciprocal_wide(long double x) {
    return 1 / x;
}

static int reciprocal_exact(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    return mpfr_ui_div(result, 1, x, rounding);
}

static double square(double x) {
    return x * x;
}

static long double square_wide(long double x) {
    return x * x;
}

static double rsqrt_narrow(double x) {
    return 1 / sqrt(x);
}

static long double rsqrt_wide(long double x) {
    return 1 / sqrtl(x);
}

/* MPFR gives +inf at -0, where IEEE 754 and every library give -inf. */
static int rsqrt_exact(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    return mpfr_zero_p(x) ? reciprocal_exact(result, x, rounding)
                          : mpfr_rec_sqrt(result, x, rounding);
}

/* Where floats run out of fraction bits, and where a detour through an integer type overflows. */
#define WHOLE_NUMBER_POINTS                                                                        \
    KV_POINTS(127.5, 1023.5, 0x1p22 + 0.5, 0x1p23 - 0.5, 0x1p23 + 1, 0x1p31, 0x1p32, 0x1p52 - 0.5, \
              0x1p52 + 1, 0x1p63)

const kv_op kv_basic_ops[] = {
    {.name = "abs",
     .aliases = "absolute fabs TABS",
     .meaning = "The magnitude; integers wrap",
     .dtypes = KV_NUMBERS,
     .signature = &kv_unary,
     .signed_zero = true,
     .elementwise = &(const kv_elementwise){.unary.narrow = fabs,
                                            .integer = absolute_integer,
                                            .uint64 = absolute_uint64}},
    {.name = "neg",
     .aliases = "negative negate TNEG",
     .meaning = "-x; integers wrap",
     .dtypes = KV_NUMBERS,
     .signature = &kv_unary,
     .signed_zero = true,
     .elementwise = &(const kv_elementwise){.unary.narrow = negate, .integer = negate_integer}},
    {.name = "sign",
     .aliases = "sgn signum",
     .meaning = "-1, 0 or 1; NaN stays NaN",
     .dtypes = KV_NUMBERS,
     .signature = &kv_unary,
     .alternatives_note = "0 for NaN",
     .elementwise = &(const kv_elementwise){.unary.narrow = sign,
                                            .integer = sign_integer,
                                            .uint64 = sign_uint64,
                                            .accepts = sign_accepts}},
    {.name = "ceil",
     .meaning = "Rounds up to a whole number",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.unary.narrow = ceil,
                                            .hard_points = WHOLE_NUMBER_POINTS,
                                            .lookalikes = "trunc round floor"}},
    {.name = "floor",
     .meaning = "Rounds down to a whole number",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.unary.narrow = floor,
                                            .hard_points = WHOLE_NUMBER_POINTS,
                                            .lookalikes = "trunc round ceil"}},
    {.name = "round",
     .aliases = "rint nearbyint",
     .meaning = "Rounds to a whole number, ties to even",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.unary.narrow = nearbyint,
                                            .hard_points = WHOLE_NUMBER_POINTS,
                                            .lookalikes = "trunc floor ceil"}},
    {.name = "trunc",
     .aliases = "fix",
     .meaning = "Rounds toward zero to a whole number",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.unary.narrow = trunc,
                                            .hard_points = WHOLE_NUMBER_POINTS,
                                            .lookalikes = "floor round ceil"}},
    {.name = "reciprocal",
     .aliases = "recip TRECIP",
     .meaning = "1 / x",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise =
         &(const kv_elementwise){.unary = {reciprocal, reciprocal_wide, reciprocal_exact},
                                 .rounds_right = true,
                                 .fast_error = kv_fast_root_error,
                                 .opencl_ulp = 2.5}},
    {.name = "square",
     .meaning = "x * x; integers wrap",
     .dtypes = KV_NUMBERS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.unary = {square, square_wide, mpfr_sqr},
                                            .rounds_right = true,
                                            .integer = square_integer,
                                            .hard_points = KV_POINTS(256, 0x1p64, 0x1p512)}},
    {.name = "sqrt",
     .aliases = "TSQRT",
     .meaning = "The square root",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.unary = {sqrt, sqrtl, mpfr_sqrt},
                                            .rounds_right = true,
                                            .fast_error = kv_fast_root_error,
                                            .ulp = 1,
                                            .opencl_ulp = 3,
                                            .typical = {{0, 100}},
                                            .hard_points = KV_POINTS(4, 9),
                                            .lookalikes = "rsqrt"}},
    {.name = "rsqrt",
     .aliases = "TRSQRT",
     .meaning = "1 / sqrt(x)",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.unary = {rsqrt_narrow, rsqrt_wide, rsqrt_exact},
                                            .fast_error = kv_fast_root_error,
                                            .ulp = 2,
                                            .opencl_half_ulp = 1,
                                            .typical = {{0.001, 100}},
                                            .hard_points = KV_POINTS(4, 9),
                                            .lookalikes = "sqrt reciprocal"}},
    {0},
};
