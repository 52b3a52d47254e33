/* Quotients and remainders. */
#include "daemon/ops/elementwise/approximations.h"
#include "kernels/tensor/bits.h"

#include <math.h>

KV_HOT static bool find_zero_divisors(const kv_arguments *restrict arguments,
                                      uint8_t *restrict flags) {
    if (kv_arguments_are_real(arguments))
        return false;
    int64_t zeros = 0;
    for (int64_t i = 0; i < arguments->count; i++)
        zeros += arguments->integers[1][i] == 0;
    for (int64_t i = 0; zeros && i < arguments->count; i++)
        flags[i] = arguments->integers[1][i] == 0;
    return zeros;
}

static double divide(double a, double b) {
    return a / b;
}

static long double divide_wide(long double a, long double b) {
    return a / b;
}

/* For an integer of up to 51 bits. Vector units convert no 64-bit integers, but can do this. */
KV_INLINE double to_real(int64_t value) {
    return kv_bits_double(kv_double_bits(0x1.8p52) + (uint64_t)value) - 0x1.8p52;
}

KV_INLINE int64_t to_integer(double whole) {
    return (int64_t)(kv_double_bits(whole + 0x1.8p52) - kv_double_bits(0x1.8p52));
}

KV_HOT static bool divide_block(const kv_arguments *restrict arguments,
                                kv_estimates *restrict estimates) {
    const int64_t *a = arguments->integers[0], *b = arguments->integers[1];
    if (arguments->spec->dtype == KV_FLOAT64)
        return false;
    if (kv_arguments_are_real(arguments))
        for (int64_t i = 0; i < arguments->count; i++)
            estimates->high[i] = divide(arguments->reals[0][i], arguments->reals[1][i]);
    else if (arguments->spec->dtype == KV_UINT64)
        for (int64_t i = 0; i < arguments->count; i++)
            estimates->high[i] = (double)(float)(uint64_t)a[i] / (float)(uint64_t)b[i];
    else if (kv_dtypes[arguments->spec->dtype].max > INT32_MAX)
        for (int64_t i = 0; i < arguments->count; i++)
            estimates->high[i] = (double)(float)a[i] / (float)b[i];
    else
        for (int64_t i = 0; i < arguments->count; i++)
            estimates->high[i] = (double)(float)(int32_t)a[i] / (float)(int32_t)b[i];
    return true;
}

/* div.approx takes the reciprocal of a divisor beyond 2^126 to be zero. */
static bool is_lost_reciprocal(const kv_spec *spec, const kv_number *inputs, kv_number actual) {
    return spec->tolerance.compute == KV_COMPUTE_FAST && spec->dtype != KV_FLOAT64 &&
           fabs(inputs[1].real) > 0x1p126 &&
           (isfinite(inputs[0].real) ? actual.real == 0 : isnan(actual.real));
}

static bool divide_accepts(const kv_spec *spec, const kv_number *inputs, kv_number actual) {
    if (kv_dtypes[spec->dtype].is_float)
        return is_lost_reciprocal(spec, inputs, actual);
    MPFR_DECL_INIT(dividend, 64);
    MPFR_DECL_INIT(divisor, 64);
    MPFR_DECL_INIT(quotient, 24);
    mpfr_set_ld(dividend, kv_integer_value(spec->dtype, kv_number_widened(inputs[0])), MPFR_RNDN);
    mpfr_set_ld(divisor, kv_integer_value(spec->dtype, kv_number_widened(inputs[1])), MPFR_RNDN);
    mpfr_div(quotient, dividend, divisor, MPFR_RNDN);
    return mpfr_get_d(quotient, MPFR_RNDN) == actual.real;
}

/* fmod is exact in any type, and the long double one is far quicker at large quotients. */
static double truncated_remainder(double a, double b) {
    return (double)fmodl(a, b);
}

static int64_t truncated_remainder_integer(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

static uint64_t remainder_uint64(uint64_t a, uint64_t b) {
    return b ? a % b : 0;
}

static double floored_remainder(double a, double b) {
    double rest = truncated_remainder(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static long double floored_remainder_wide(long double a, long double b) {
    long double rest = fmodl(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int floored_remainder_exact(mpfr_ptr rest, mpfr_srcptr a, mpfr_srcptr b,
                                   mpfr_rnd_t rounding) {
    mpfr_fmod(rest, a, b, rounding);
    if (mpfr_zero_p(rest))
        return mpfr_copysign(rest, rest, b, rounding);
    return !mpfr_signbit(rest) == !mpfr_signbit(b) ? 0 : mpfr_add(rest, rest, b, rounding);
}

static int64_t floored_remainder_integer(int64_t a, int64_t b) {
    int64_t rest = truncated_remainder_integer(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* With 24-bit operands and a quotient under 2^27, a double holds the quotient's floor and its
 * product with the divisor exactly, which leaves one subtraction to round. */
static const double small_quotient = 0x1p27;

KV_INLINE double rest_of_small_quotient(double a, double b) {
    double quotient = floor(a / b);
    return fabs(quotient) < small_quotient ? copysign(a - quotient * b, b) : NAN;
}

/* Takes multiples of the divisors off the dividends until each quotient is small. A quotient cut to
 * 26 bits has an exact product with its divisor, and the difference is exact too. */
KV_INLINE void reduce_dividends(double *restrict a, const double *restrict b, int64_t count) {
    const uint64_t leading_bits = ~((UINT64_C(1) << 27) - 1);
    _Alignas(64) double reciprocals[KV_BLOCK];
    for (int64_t i = 0; i < count; i++)
        reciprocals[i] = 1 / b[i];
    for (int64_t large = count; large > 0;) {
        large = 0;
        for (int64_t i = 0; i < count; i++) {
            double quotient = kv_bits_double(kv_double_bits(a[i] * reciprocals[i]) & leading_bits);
            bool is_large = fabs(quotient) >= small_quotient / 2;
            a[i] = is_large ? a[i] - quotient * b[i] : a[i];
            large += is_large;
        }
    }
}

KV_INLINE double rest_of_reduced(double a, double b) {
    double by_infinity = a == 0 ? copysign(0, b) : (a < 0) != (b < 0) ? b : a;
    return ((fabs(b) == INFINITY) & (fabs(a) < INFINITY)) ? by_infinity
                                                          : rest_of_small_quotient(a, b);
}

/* Gathers the elements that are NaN in `high`, so that whole vectors work on them. */
KV_INLINE void redo_large_quotients(const kv_arguments *restrict arguments, double *restrict high) {
    _Alignas(64) double a[KV_BLOCK], b[KV_BLOCK];
    uint16_t places[KV_BLOCK] = {0};
    int64_t count = 0;
    for (int64_t i = 0; i < arguments->count; i++) {
        places[count] = (uint16_t)i;
        count += high[i] != high[i];
    }
    for (int64_t n = 0; n < count; n++) {
        a[n] = arguments->reals[0][places[n]];
        b[n] = arguments->reals[1][places[n]];
    }
    reduce_dividends(a, b, count);
    for (int64_t n = 0; n < count; n++)
        a[n] = rest_of_reduced(a[n], b[n]);
    for (int64_t n = 0; n < count; n++)
        high[places[n]] = a[n];
}

KV_INLINE void remainder_of_narrow_floats(const kv_arguments *restrict arguments,
                                          double *restrict high) {
    int64_t others = 0;
    for (int64_t i = 0; i < arguments->count; i++) {
        high[i] = rest_of_small_quotient(arguments->reals[0][i], arguments->reals[1][i]);
        others += high[i] != high[i];
    }
    if (others)
        redo_large_quotients(arguments, high);
}

/* The same holds for all 32-bit integers. */
KV_INLINE void remainder_of_narrow_integers(const kv_arguments *restrict arguments,
                                            int64_t *restrict results) {
    for (int64_t i = 0; i < arguments->count; i++) {
        double a = to_real(arguments->integers[0][i]), b = to_real(arguments->integers[1][i]);
        b = b == 0 ? 1 : b;
        results[i] = to_integer(a - floor(a / b) * b);
    }
}

KV_HOT static bool remainder_block(const kv_arguments *arguments, kv_estimates *estimates) {
    if (kv_dtypes[arguments->spec->dtype].size == 8)
        return false;
    if (kv_arguments_are_real(arguments))
        remainder_of_narrow_floats(arguments, estimates->high);
    else
        remainder_of_narrow_integers(arguments, estimates->integers);
    return true;
}

/* Python's answers where an operand isn't finite or the divisor is zero. */
static double floor_divide_edge(double a, double b) {
    if (isinf(a) && b != 0)
        return NAN;
    return isinf(b) && a != 0 && !isnan(a) && (a < 0) != (b < 0) ? -1 : a / b;
}

static bool is_edge(double a, double b) {
    return !isfinite(a) || !isfinite(b) || b == 0;
}

/* The division may round up to a whole number; the exact rest shows when it did. */
static double floor_divide(double a, double b) {
    if (is_edge(a, b))
        return floor_divide_edge(a, b);
    double quotient = floor(a / b), rest = fma(-quotient, b, a);
    return rest != 0 && (rest < 0) != (b < 0) ? quotient - 1 : quotient;
}

static long double floor_divide_wide(long double a, long double b) {
    if (is_edge((double)a, (double)b))
        return floor_divide_edge((double)a, (double)b);
    long double quotient = floorl(a / b);
    if (quotient != a / b || fabsl(quotient) >= 0x1p63L)
        return quotient;
    long double rest = fmal(-quotient, b, a);
    return rest != 0 && (rest < 0) != (b < 0) ? quotient - 1 : quotient;
}

static int floor_divide_exact(mpfr_ptr quotient, mpfr_srcptr a, mpfr_srcptr b,
                              mpfr_rnd_t rounding) {
    double dividend = mpfr_get_d(a, rounding), divisor = mpfr_get_d(b, rounding);
    if (is_edge(dividend, divisor))
        return mpfr_set_d(quotient, floor_divide_edge(dividend, divisor), rounding);
    mpfr_div(quotient, a, b, MPFR_RNDD);
    mpfr_floor(quotient, quotient);
    return 0;
}

static bool floor_divide_accepts(const kv_spec *spec, const kv_number *inputs, kv_number actual) {
    (void)spec;
    double a = inputs[0].real, b = inputs[1].real;
    return (isinf(a) || isinf(b)) && actual.real == a / b;
}

static int64_t floor_divide_integer(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static uint64_t floor_divide_uint64(uint64_t a, uint64_t b) {
    return b ? a / b : 0;
}

#define DIVISION_POINTS KV_POINTS(0.1, M_PI, 13, 169, 1e9, 1e20)

const kv_op kv_division_ops[] = {
    {.name = "true_divide",
     .aliases = "true_div truediv div divide realdiv TDIV TDIVS",
     .meaning = "a / b; integers are converted to float32 first",
     .dtypes = KV_NUMBERS,
     .signature = &kv_quotient,
     .alternatives_note = "For integers, the correctly rounded true quotient, even under `exact`",
     .elementwise = &(const kv_elementwise){.binary = {divide, divide_wide, mpfr_div},
                                            .rounds_right = true,
                                            .block = divide_block,
                                            .accepts = divide_accepts,
                                            .accepts_under_exact = true,
                                            .fast_error = kv_fast_quotient_error,
                                            .opencl_ulp = 2.5,
                                            .typical = {{-100, 100}},
                                            .typical_integer = {{-10000, 10000}},
                                            .hard_points = DIVISION_POINTS,
                                            .lookalikes = "floor_divide"}},
    {.name = "floor_divide",
     .aliases = "floor_div floordiv",
     .meaning = "The floor of the exact a / b, as in Python",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .alternatives_note = "a / b where an operand is infinite",
     .elementwise =
         &(const kv_elementwise){.binary = {floor_divide, floor_divide_wide, floor_divide_exact},
                                 .integer = floor_divide_integer,
                                 .uint64 = floor_divide_uint64,
                                 .undefined = {.find = find_zero_divisors, .input = 1},
                                 .accepts = floor_divide_accepts,
                                 .ulp = 2,
                                 .exact_in_16_bits = true,
                                 .typical = {{-100, 100}},
                                 .typical_integer = {{-10000, 10000}},
                                 .hard_points = DIVISION_POINTS,
                                 .lookalikes = "true_divide"}},
    {.name = "remainder",
     .aliases = "mod floormod floor_mod TREM TREMS",
     .meaning = "a - b * floor(a / b), exactly; it takes the divisor's sign",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary = {floored_remainder, floored_remainder_wide,
                                                       floored_remainder_exact},
                                            .rounds_right = true,
                                            .integer = floored_remainder_integer,
                                            .uint64 = remainder_uint64,
                                            .block = remainder_block,
                                            .undefined = {.find = find_zero_divisors, .input = 1},
                                            .typical = {{-100, 100}},
                                            .typical_integer = {{-10000, 10000}},
                                            .hard_points = DIVISION_POINTS,
                                            .lookalikes = "fmod"}},
    {.name = "fmod",
     .aliases = "TFMOD TFMODS",
     .meaning = "a - b * trunc(a / b), exactly; it takes the dividend's sign",
     .dtypes = KV_NUMBERS,
     .signature = &kv_binary,
     .elementwise = &(const kv_elementwise){.binary.narrow = truncated_remainder,
                                            .integer = truncated_remainder_integer,
                                            .uint64 = remainder_uint64,
                                            .undefined = {.find = find_zero_divisors, .input = 1},
                                            .typical = {{-100, 100}},
                                            .typical_integer = {{-10000, 10000}},
                                            .hard_points = DIVISION_POINTS,
                                            .lookalikes = "remainder"}},
    {0},
};
