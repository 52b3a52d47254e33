/* Correlation within a sample and between two, from a few yes-or-no traits of each draw. */
#pragma once

#include "daemon/judge/sampler/draws.h"

/* Above the median; outside the quartiles; and, for discrete laws, odd. */
enum { KV_TRAITS = 3 };

/* A bit for each trait of each of the first 2^24 draws. */
typedef struct {
    int count;
    int64_t length;
    uint64_t *bits[KV_TRAITS];
} kv_traits;

uint64_t kv_traits_footprint(int64_t draws);

/* False if cancelled. Free them either way. */
bool kv_traits_read(kv_traits *traits, const kv_draws *draws);
void kv_traits_free(kv_traits *traits);

/* Between draws at short distances, powers of two, simple fractions of the sample, and one step
 * along each axis. */
kv_finding kv_serial_correlation_test(const kv_traits *traits, const kv_shape *shape,
                                      kv_executor *executor);

/* Between two seeds' draws, at and near the same places. */
kv_finding kv_seed_correlation_test(const kv_traits *first, const kv_traits *next,
                                    kv_executor *executor);
