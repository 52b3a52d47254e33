#include "daemon/ops/elementwise/fast_screens.h"

#include "kernels/tensor/bits.h"

#include <math.h>

static bool is_narrow(const kv_arguments *arguments) {
    return kv_arguments_are_real(arguments) && arguments->spec->dtype != KV_FLOAT64;
}

/* e^x = 2^k e^r with |r| <= ln(2)/2, where the Taylor series to r^10 is good to 2^-41. Beyond
 * |x| = 700, far outside float32's range, the result is infinity or 0. */
KV_INLINE double exp_of(double x) {
    const double shifter = 0x1.8p52;
    double shifted = x * M_LOG2E + shifter;
    double r = x - (shifted - shifter) * M_LN2;
    double r2 = r * r, r4 = r2 * r2;
    double low = r + r2 * (1.0 / 2 + r * (1.0 / 6));
    double middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
    double high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800);
    double series = 1 + (low + r4 * (middle + r4 * high));
    double value = series * kv_bits_double((kv_double_bits(shifted) + 1023) << 52);
    value = x > 700 ? INFINITY : value;
    return x < -700 ? 0 : value;
}

/* For a positive normal double: x = 2^k m with m within a factor of sqrt(2) of 1, and
 * ln m = 2 atanh((m - 1) / (m + 1)), whose series to s^17 is good to 2^-50. */
KV_INLINE double log_of(double x) {
    uint64_t biased = (kv_double_bits(x) + (kv_double_bits(1) - kv_double_bits(M_SQRT1_2))) >> 52;
    double m = kv_bits_double(kv_double_bits(x) - ((biased - 1023) << 52));
    double k = kv_bits_double(kv_double_bits(0x1p52) | biased) - (0x1p52 + 1023);
    double s = (m - 1) / (m + 1), z = s * s, z2 = z * z;
    double low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
    double high = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
    return k * M_LN2 + (2 * s + s * z * (low + z2 * z2 * high));
}

KV_HOT bool kv_screen_exp(const kv_arguments *restrict arguments,
                          kv_estimates *restrict estimates) {
    if (!is_narrow(arguments))
        return false;
    for (int64_t i = 0; i < arguments->count; i++)
        estimates->high[i] = exp_of(arguments->reals[0][i]);
    return true;
}

KV_HOT bool kv_screen_log(const kv_arguments *restrict arguments,
                          kv_estimates *restrict estimates) {
    if (!is_narrow(arguments))
        return false;
    for (int64_t i = 0; i < arguments->count; i++) {
        double x = arguments->reals[0][i];
        double value = x < INFINITY ? log_of(x) : x;
        value = x < 0 ? NAN : value;
        estimates->high[i] = x == 0 ? -INFINITY : value;
    }
    return true;
}

KV_INLINE bool is_ordinary_power(double base, double exponent) {
    return (base > 0) & (base < INFINITY) & (fabs(exponent) < INFINITY);
}

KV_HOT bool kv_screen_pow(const kv_arguments *restrict arguments,
                          kv_estimates *restrict estimates) {
    if (!is_narrow(arguments))
        return false;
    const double *base = arguments->reals[0], *exponent = arguments->reals[1];
    double *high = estimates->high;
    int64_t count = arguments->count, others = 0;
    for (int64_t i = 0; i < count; i++) {
        high[i] = exponent[i] * log_of(base[i]);
        others += !is_ordinary_power(base[i], exponent[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        double value = exp_of(high[i]), nearest = (float)value;
        /* So that a power such as 3^2 shows no error at all. */
        high[i] = fabs(value - nearest) < 0x1p-41 * value ? nearest : value;
    }
    for (int64_t i = 0; others && i < count; i++)
        if (!is_ordinary_power(base[i], exponent[i]))
            high[i] = pow(base[i], exponent[i]);
    return true;
}
