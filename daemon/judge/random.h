/* Counter-based random numbers (Philox4x32-10), the same on every host and free of libm.
 * A released generator version pins these: see docs/numerics.md before changing anything. */
#pragma once

#include <stdint.h>

/* Stream numbers. Input k's own draws use KV_STREAM_INPUT + k. */
enum {
    KV_STREAM_INPUT = 0,
    KV_STREAM_SHARED = 8,
    KV_STREAM_SCALAR,
    KV_STREAM_PLAN,
    KV_STREAM_ROWS = 16
};

/* Words [first, first + count) of a seed's stream. `count` is at most KV_BLOCK. */
void kv_random_words(uint64_t seed, uint32_t stream, int64_t first, int64_t count, uint64_t *words);
uint64_t kv_random_word(uint64_t seed, uint32_t stream, int64_t index);

/* In [0, 1), from the word's top 52 bits. */
double kv_random_unit(uint64_t word);

/* From low to high, both included. */
int64_t kv_random_between(uint64_t word, int64_t low, int64_t high);

/* A standard normal value. */
double kv_random_normal(uint64_t word);
