#include "daemon/ops/rows/pair.h"

#include "kernels/tensor/view.h"

kv_pair kv_pair_divide(kv_pair a, kv_pair b) {
    double quotient = a.high / b.high;
    kv_pair remainder = kv_pair_add(a, kv_pair_multiply(b, kv_pair_of(-quotient)));
    return kv_ordered_sum(quotient, remainder.high / b.high);
}

kv_pair kv_pair_sqrt(kv_pair a) {
    double root = sqrt(a.high);
    if (root == 0)
        return a;
    return kv_ordered_sum(root, (fma(-root, root, a.high) + a.low) / (2 * root));
}

/* expm1 for |x| < 2^-9, by its series to the ninth power. Only the leading terms need pairs. */
KV_INLINE kv_pair small_expm1(kv_pair x) {
    double h = x.high;
    double tail = 1. / 120 + h * (1. / 720 + h * (1. / 5040 + h * (1. / 40320 + h / 362880)));
    kv_pair sum = kv_pair_add_real((kv_pair){1. / 24, 0x1.5555555555555p-59}, h * tail);
    sum = kv_pair_add((kv_pair){1. / 6, 0x1.5555555555555p-57}, kv_pair_multiply(sum, x));
    sum = kv_pair_add_real(kv_pair_multiply(sum, x), 0.5);
    return kv_pair_multiply(kv_pair_add_real(kv_pair_multiply(sum, x), 1), x);
}

/* 2^n for a whole n from -1022 to 1023. */
KV_INLINE double power_of_two(double n) {
    return kv_bits_double(kv_double_bits(n + (0x1p52 + 1023)) << 52);
}

/* exp(x) = 2^n exp(r)^256, where r = (x - n log 2) / 256. Each step runs over the whole block, so
 * that the long chains of dependent operations overlap. */
KV_HOT void kv_pairs_exp(double *restrict high, double *restrict low, int64_t count) {
    const kv_pair minus_log2 = {-0x1.62e42fefa39efp-1, -0x1.abc9e3b39803fp-56};
    double exponents[KV_BLOCK];
    for (int64_t i = 0; i < count; i++) {
        kv_pair x = {high[i] > -800 ? high[i] : -800, high[i] > -800 ? low[i] : 0};
        exponents[i] = (x.high * M_LOG2E + 0x1.8p52) - 0x1.8p52;
        x = kv_pair_add(x, kv_pair_multiply(minus_log2, kv_pair_of(exponents[i])));
        x = small_expm1(kv_pair_scale(x, 0x1p-8));
        high[i] = x.high, low[i] = x.low;
    }
    for (int squaring = 0; squaring < 8; squaring++)
        for (int64_t i = 0; i < count; i++) {
            kv_pair x = {high[i], low[i]};
            x = kv_pair_multiply(x, kv_pair_add_real(x, 2));
            high[i] = x.high, low[i] = x.low;
        }
    for (int64_t i = 0; i < count; i++) {
        kv_pair x = kv_pair_add_real((kv_pair){high[i], low[i]}, 1);
        x = kv_pair_scale(kv_pair_scale(x, power_of_two(exponents[i] + 200)), 0x1p-200);
        high[i] = x.high, low[i] = x.low;
    }
}

kv_pair kv_pair_log1p(kv_pair a) {
    if (a.high < 0x1p-23) {
        double h = a.high;
        return kv_pair_add_real(a, h * h * (-0.5 + h * (1. / 3 - h / 4)));
    }
    /* One Newton step from the double. */
    double guess = log1p(a.high);
    kv_pair inverse = kv_pair_of(-guess);
    kv_pairs_exp(&inverse.high, &inverse.low, 1);
    kv_pair near_one = kv_pair_multiply(kv_pair_add_real(a, 1), inverse);
    return kv_pair_add_real(kv_pair_add_real(near_one, -1), guess);
}
