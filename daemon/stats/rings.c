#include "daemon/stats/rings.h"

#include "daemon/stats/counts.h"
#include "kernels/tensor/bits.h"

#include <math.h>
#include <stdbool.h>

static bool is_prime(int64_t number) {
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return true;
}

int64_t kv_ring_length(int64_t bits) {
    while (!is_prime(bits))
        bits--;
    return bits;
}

KV_INLINE uint64_t word_from(const uint64_t *words, int shift) {
    return words[0] >> shift | words[1] << 1 << (63 - shift);
}

/* The ones that `count` bits from the start of `a` share with those from bit `first` of `b`. */
KV_HOT static int64_t count_shared(const uint64_t *a, const uint64_t *b, int64_t first,
                                   int64_t count) {
    int shift = (int)(first % 64);
    int64_t whole = count / 64, shared = 0;
    b += first / 64;
#pragma GCC unroll 4
    for (int64_t i = 0; i < whole; i++)
        shared += __builtin_popcountll(a[i] & (shift ? word_from(b + i, shift) : b[i]));
    if (count % 64)
        shared += __builtin_popcountll((a[whole] & word_from(b + whole, shift)) << (-count & 63));
    return shared;
}

static int64_t count_pairs(kv_ring a, kv_ring b, int64_t lag) {
    int64_t forward = (lag + a.length) % a.length, rest = a.length - forward;
    return count_shared(a.words, b.words, forward, rest) +
           count_shared(b.words, a.words, rest, forward);
}

kv_association kv_ring_association(kv_ring a, kv_ring b, const int64_t *lags, int lag_count) {
    kv_association worst = {.p_value = 1};
    int64_t ones_a = count_pairs(a, a, 0), ones_b = count_pairs(b, b, 0), length = a.length;
    double spread = sqrt((double)ones_a * (double)(length - ones_a)) *
                    sqrt((double)ones_b * (double)(length - ones_b));
    if (spread == 0)
        return worst;

    /* Every lag's count has one distribution, so only the least and the most need a p-value. */
    struct {
        int64_t pairs, lag;
    } ends[2] = {{INT64_MAX, 0}, {-1, 0}};
    for (int i = 0; i < lag_count; i++) {
        int64_t pairs = count_pairs(a, b, lags[i]);
        for (int most = 0; most < 2; most++)
            if (most ? pairs > ends[most].pairs : pairs < ends[most].pairs) {
                ends[most].pairs = pairs;
                ends[most].lag = lags[i];
            }
    }
    int same = a.words == b.words;
    for (int most = 0; most < 2 && lag_count > 0; most++) {
        int64_t pairs = ends[most].pairs;
        double p_value = kv_hypergeometric_p_value(pairs, length - same, ones_a, ones_b - same);
        double correlation = (double)(pairs * length - ones_a * ones_b) / spread;
        if (p_value < worst.p_value ||
            (p_value == worst.p_value && fabs(correlation) > fabs(worst.correlation)))
            worst = (kv_association){p_value, ends[most].lag, correlation};
    }
    worst.p_value = kv_smallest_of(worst.p_value, fmax(lag_count, 1));
    return worst;
}
