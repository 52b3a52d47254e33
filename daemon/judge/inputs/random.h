/* Counter-based random numbers, the same on every host and free of libm.
 * A released generator version pins these: see docs/derivations/numerics.md before changing
 * anything. */
#pragma once

#include "daemon/model/spec.h"
#include "kernels/tensor/bits.h"
#include "kernels/tensor/view.h"

/* Stream numbers. Input k's own draws use KV_STREAM_INPUT + k. */
enum {
    KV_STREAM_INPUT = 0,
    KV_STREAM_SHARED = 8,
    KV_STREAM_SCALAR,
    KV_STREAM_PLAN,
    KV_STREAM_ROWS = 16,
    KV_STREAM_DECLARED = 64
};

/* One word of a seed's stream, from Philox4x32-10. */
uint64_t kv_random_word(uint64_t seed, uint32_t stream, int64_t index);

/* The words behind elements [first, first + count). Generator 1 takes kv_random_word's,
 * and generator 2 SplitMix64's, which cost far less. */
void kv_random_words(const kv_spec *spec, uint32_t stream, int64_t first, int64_t count,
                     uint64_t *words);

/* One of those. */
uint64_t kv_random_word_behind(const kv_spec *spec, uint32_t stream, int64_t index);

/* Input k's words for a block of narrow elements, which take half of one each, the low half first.
 * `first` is even. */
typedef union {
    _Alignas(64) uint64_t words[KV_BLOCK / 2];
    uint32_t halves[KV_BLOCK];
} kv_half_words;
void kv_random_halves(const kv_spec *spec, int k, int64_t first, int64_t count,
                      kv_half_words *random);

/* SplitMix64's last step, in which each bit of the word changes every bit of the result. */
KV_INLINE uint64_t kv_scramble(uint64_t word) {
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9U;
    word = (word ^ word >> 27) * 0x94d049bb133111ebU;
    return word ^ word >> 31;
}

/* In [0, 1), from the word's top 52 bits. */
KV_INLINE double kv_random_unit(uint64_t word) {
    return kv_bits_double(kv_double_bits(1) | word >> 12) - 1;
}

/* From low to high, both included. */
KV_INLINE int64_t kv_random_between(uint64_t word, int64_t low, int64_t high) {
    uint64_t span = (uint64_t)high - (uint64_t)low + 1; /* 0 stands for all of int64 */
    uint64_t step = span ? (uint64_t)((unsigned __int128)word * span >> 64) : word;
    return (int64_t)((uint64_t)low + step);
}

/* The same for a range of fewer than 2^32 values, in a form that vectorises. */
KV_INLINE int64_t kv_random_between_near(uint64_t word, int64_t low, int64_t high) {
    uint64_t span = (uint32_t)(high - low + 1);
    return low + (int64_t)(((word >> 32) * span + ((word & UINT32_MAX) * span >> 32)) >> 32);
}

/* A standard normal value. */
double kv_random_normal(uint64_t word);
void kv_random_normals(const uint64_t *words, int64_t count, double *normals);
