/* Double-double arithmetic: a value is high + low. Away from underflow and overflow, an operation
 * on pairs is good to 2^-101 of its result. */
#pragma once

#include "kernels/tensor/bits.h"

#include <math.h>

typedef struct {
    double high, low;
} kv_pair;

KV_INLINE kv_pair kv_pair_of(double value) {
    return (kv_pair){value, 0};
}

/* Exact. */
KV_INLINE kv_pair kv_two_sum(double a, double b) {
    double sum = a + b, b_part = sum - a;
    return (kv_pair){sum, (a - (sum - b_part)) + (b - b_part)};
}

/* Exact. */
KV_INLINE kv_pair kv_two_product(double a, double b) {
    double product = a * b;
    return (kv_pair){product, fma(a, b, -product)};
}

/* Exact, where |large| >= |small|. */
KV_INLINE kv_pair kv_ordered_sum(double large, double small) {
    double sum = large + small;
    return (kv_pair){sum, small - (sum - large)};
}

/* Exact, for a power of two of either sign. */
KV_INLINE kv_pair kv_pair_scale(kv_pair a, double power) {
    return (kv_pair){a.high * power, a.low * power};
}

KV_INLINE kv_pair kv_pair_add_real(kv_pair a, double b) {
    kv_pair sum = kv_two_sum(a.high, b);
    return kv_ordered_sum(sum.high, sum.low + a.low);
}

KV_INLINE kv_pair kv_pair_add(kv_pair a, kv_pair b) {
    kv_pair highs = kv_two_sum(a.high, b.high), lows = kv_two_sum(a.low, b.low);
    kv_pair sum = kv_ordered_sum(highs.high, highs.low + lows.high);
    return kv_ordered_sum(sum.high, sum.low + lows.low);
}

KV_INLINE kv_pair kv_pair_multiply(kv_pair a, kv_pair b) {
    kv_pair product = kv_two_product(a.high, b.high);
    return kv_ordered_sum(product.high, product.low + (a.high * b.low + a.low * b.high));
}

kv_pair kv_pair_divide(kv_pair a, kv_pair b);
kv_pair kv_pair_sqrt(kv_pair a);

/* Replaces each x <= 0, which may be -inf, by exp(x), good to 2^-90. At most KV_BLOCK. */
void kv_pairs_exp(double *high, double *low, int64_t count);

/* log(1 + a) for a >= 0, good to 2^-66. */
kv_pair kv_pair_log1p(kv_pair a);
