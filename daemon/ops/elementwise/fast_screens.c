/* These need only stay within their error bounds, so the compiler may fuse their operations. */
#ifndef __clang__
#pragma GCC optimize("fp-contract=fast")
#endif

#include "daemon/ops/elementwise/fast_screens.h"

#include "kernels/tensor/bits.h"

#include <math.h>

/* e^x = 2^k e^r with |r| <= ln(2)/2, where the Taylor series to r^10 is good to 2^-41. Beyond
 * |x| = 700, far outside float32's range, the result is infinity or 0. `result` may be `x`.
 * The processor overlaps more iterations of two short loops than of one long one. */
KV_INLINE void exp_block(const double *x, int64_t count, double *result) {
    const double shifter = 0x1.8p52;
    double rests[KV_BLOCK], powers[KV_BLOCK];
    for (int64_t i = 0; i < count; i++) {
        double shifted = x[i] * M_LOG2E + shifter;
        double power = kv_bits_double((kv_double_bits(shifted) + 1023) << 52);
        bool beyond = fabs(x[i]) > 700;
        rests[i] = beyond ? 0 : x[i] - (shifted - shifter) * M_LN2;
        powers[i] = beyond ? (x[i] > 0 ? INFINITY : 0) : power;
    }
    for (int64_t i = 0; i < count; i++) {
        double r = rests[i], r2 = r * r, r4 = r2 * r2;
        double low = r + r2 * (1.0 / 2 + r * (1.0 / 6));
        double middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
        double high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800);
        result[i] = (1 + (low + r4 * (middle + r4 * high))) * powers[i];
    }
}

/* Of |x|, for a normal double: |x| = 2^k m with m within a factor of sqrt(2) of 1, and
 * ln m = 2 atanh((m - 1) / (m + 1)), whose series to s^17 is good to 2^-50. */
KV_INLINE double log_of(double x) {
    const uint64_t offset = kv_double_bits(1) - kv_double_bits(M_SQRT1_2);
    uint64_t bits = kv_double_bits(fabs(x)), biased = (bits + offset) >> 52;
    double m = kv_bits_double(bits - ((biased - 1023) << 52));
    double k = kv_bits_double(kv_double_bits(0x1p52) | biased) - (0x1p52 + 1023);
    double s = (m - 1) / (m + 1), z = s * s, z2 = z * z;
    double low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
    double high = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
    return k * M_LN2 + s * (2 + z * (low + z2 * z2 * high));
}

KV_HOT void kv_exp_block(const double *x, int64_t count, bool is_wide, double *result) {
    for (int64_t i = 0; is_wide && i < count; i++)
        result[i] = exp(x[i]);
    if (!is_wide)
        exp_block(x, count, result);
}

KV_HOT bool kv_screen_exp(const kv_arguments *restrict arguments,
                          kv_estimates *restrict estimates) {
    if (!kv_arguments_are_narrow(arguments))
        return false;
    exp_block(arguments->reals[0], arguments->count, estimates->high);
    return true;
}

KV_HOT bool kv_screen_log(const kv_arguments *restrict arguments,
                          kv_estimates *restrict estimates) {
    if (!kv_arguments_are_narrow(arguments))
        return false;
    for (int64_t i = 0; i < arguments->count; i++) {
        double x = arguments->reals[0][i];
        double value = x < INFINITY ? log_of(x) : x;
        value = x < 0 ? NAN : value;
        estimates->high[i] = x == 0 ? -INFINITY : value;
    }
    return true;
}

/* 1 - 2 / (e^2x + 1) doubles the exponential's error by 1/4. Below that, the series to x^15 is good
 * to 2^-42. */
KV_HOT bool kv_screen_tanh(const kv_arguments *restrict arguments,
                           kv_estimates *restrict estimates) {
    if (!kv_arguments_are_narrow(arguments))
        return false;
    const double *x = arguments->reals[0];
    double *high = estimates->high;
    for (int64_t i = 0; i < arguments->count; i++)
        high[i] = 2 * fabs(x[i]);
    exp_block(high, arguments->count, high);
    for (int64_t i = 0; i < arguments->count; i++) {
        double size = fabs(x[i]), z = size * size;
        double late = 62.0 / 2835 +
                      z * (-1382.0 / 155925 + z * (21844.0 / 6081075 - z * (929569.0 / 638512875)));
        double series = 1 + z * (-1.0 / 3 + z * (2.0 / 15 + z * (-17.0 / 315 + z * late)));
        high[i] = copysign(size < 0.25 ? size * series : 1 - 2 / (high[i] + 1), x[i]);
    }
    return true;
}

/* erf and its slope at even steps, as far as where a double can't tell it from 1. */
enum { ERF_STEPS = 64, ERF_END = 6, ERF_KNOTS = ERF_END * ERF_STEPS + 1 };
static double erf_values[ERF_KNOTS], erf_slopes[ERF_KNOTS];

__attribute__((constructor)) static void tabulate_erf(void) {
    for (int knot = 0; knot < ERF_KNOTS; knot++) {
        double x = (double)knot / ERF_STEPS;
        erf_values[knot] = erf(x);
        erf_slopes[knot] = M_2_SQRTPI * exp(-x * x);
    }
}

/* Five terms of the Taylor series at the nearest knot are good to 2^-43. */
KV_HOT bool kv_screen_erf(const kv_arguments *restrict arguments,
                          kv_estimates *restrict estimates) {
    if (!kv_arguments_are_narrow(arguments))
        return false;
    const double *x = arguments->reals[0];
    double *high = estimates->high;
    int knots[KV_BLOCK];
    for (int64_t i = 0; i < arguments->count; i++)
        high[i] = fabs(x[i]) < ERF_END ? fabs(x[i]) : ERF_END;
    for (int64_t i = 0; i < arguments->count; i++) {
        knots[i] = (int)(high[i] * ERF_STEPS + 0.5);
        double at = (double)knots[i] / ERF_STEPS, h = high[i] - at, z = at * at;
        double late = at * (0.5 - z * (1.0 / 3)) + h * (0.1 + z * (z * (2.0 / 15) - 0.4));
        high[i] = h * (1 + h * (h * (z * (2.0 / 3) - 1.0 / 3 + h * late) - at));
    }
    for (int64_t i = 0; i < arguments->count; i++)
        high[i] = erf_values[knots[i]] + erf_slopes[knots[i]] * high[i];
    for (int64_t i = 0; i < arguments->count; i++)
        high[i] = x[i] != x[i] ? x[i] : copysign(high[i], x[i]);
    return true;
}

KV_INLINE bool is_ordinary_power(double base, double exponent) {
    return (base > 0) & (base + fabs(exponent) < INFINITY);
}

/* C99's rules for zeros, infinities and signs. `high` holds the ordinary powers of |base|. */
KV_INLINE void complete_powers(const double *restrict base, const double *restrict exponent,
                               int64_t count, double *restrict high) {
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(base[i]), growth = (size - 1) * exponent[i];
        double extreme = growth > 0 ? INFINITY : growth < 0 ? 0 : NAN;
        high[i] = is_ordinary_power(size, exponent[i]) ? high[i] : extreme;
    }
    for (int64_t i = 0; i < count; i++) {
        double half = 0.5 * exponent[i];
        double of_whole = floor(half) < half ? copysign(high[i], base[i]) : high[i];
        double of_fraction = ((base[i] < 0) & (base[i] > -INFINITY)) ? NAN : high[i];
        high[i] = floor(exponent[i]) == exponent[i] ? of_whole : of_fraction;
    }
    for (int64_t i = 0; i < count; i++) {
        bool is_one = (exponent[i] == 0) | (base[i] == 1) |
                      ((base[i] == -1) & (fabs(exponent[i]) == INFINITY));
        high[i] = is_one ? 1 : high[i];
    }
}

KV_HOT bool kv_screen_pow(const kv_arguments *restrict arguments,
                          kv_estimates *restrict estimates) {
    if (!kv_arguments_are_narrow(arguments))
        return false;
    const double *base = arguments->reals[0], *exponent = arguments->reals[1];
    double *high = estimates->high;
    int64_t count = arguments->count, ordinary = 0;
    for (int64_t i = 0; i < count; i++) {
        high[i] = log_of(base[i]) * exponent[i];
        ordinary += is_ordinary_power(base[i], exponent[i]);
    }
    exp_block(high, count, high);
    /* Rounded to the 40 bits that are good, a power such as 3^2 shows no error at all. */
    for (int64_t i = 0; i < count; i++)
        high[i] = kv_bits_double((kv_double_bits(high[i]) + 0x1000) & ~UINT64_C(0x1fff));
    if (ordinary < count)
        complete_powers(base, exponent, count, high);
    return true;
}
