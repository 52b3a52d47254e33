#include "daemon/stats/rings.h"

#include <criterion/criterion.h>
#include <math.h>

enum { SHORT = 13, LONG = 1009 };

static uint64_t bit_at(const uint64_t *words, int64_t index) {
    return words[index / 64] >> index % 64 & 1;
}

/* Among all rings with a given number of ones, a share p at most may have a p-value of p or less,
 * and the least likely ring's p-value is exactly twice its kind's share. */
Test(rings, p_values_are_exact_over_every_short_ring) {
    static double p_values[1 << SHORT];
    for (int ones = 3; ones <= 5; ones++) {
        int64_t lag = ones - 1;
        int count = 0;
        double least = 1;
        for (uint64_t bits = 0; bits < 1 << SHORT; bits++) {
            kv_ring ring = {(uint64_t[]){bits, 0}, SHORT};
            if (__builtin_popcountll(bits) == ones)
                least = fmin(least,
                             p_values[count++] = kv_ring_association(ring, ring, &lag, 1).p_value);
        }
        for (int i = 0; i < count; i++) {
            double share = 0;
            for (int j = 0; j < count; j++)
                share += (p_values[j] <= p_values[i]) / (double)count;
            cr_assert_leq(share, p_values[i] + 1e-9);
            cr_assert(p_values[i] > least || fabs(2 * share - least) < 1e-9);
        }
    }
}

Test(rings, a_turned_copy_is_found_at_its_lag) {
    uint64_t words[LONG / 64 + 2], state = 1;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        words[i] = state ^ state >> 32;
    }
    static const int64_t lags[] = {0, 1, -3, 63, 64, 65, 500, LONG - 1};
    for (int k = 0; k < 8; k++) {
        uint64_t turned[LONG / 64 + 2] = {0};
        for (int64_t i = 0; i < LONG; i++)
            turned[i / 64] |= bit_at(words, (i + lags[k] + LONG) % LONG) << i % 64;
        kv_association found =
            kv_ring_association((kv_ring){turned, LONG}, (kv_ring){words, LONG}, lags, 8);
        cr_expect_eq(found.lag, lags[k]);
        cr_expect_float_eq(found.correlation, 1, 1e-12);
        cr_expect_lt(found.p_value, 1e-290);
    }
}

Test(rings, lengths_are_prime) {
    cr_expect_eq(kv_ring_length(2), 2);
    cr_expect_eq(kv_ring_length(25), 23);
    cr_expect_eq(kv_ring_length(1 << 24), 16777213);
}
