/* Philox4x32-10 (Salmon et al., 2011) on vectors of counters. The key is the seed, and the counter
 * is (its index's low word, high word, the stream, 0). Each gives 16 bytes of its stream. */
#pragma once

#include "kernels/builtin/isa/vector.h"

#if VECTOR_BYTES == 64
#define COUNTER_STEPS 0, 1, 2, 3, 4, 5, 6, 7
#define ZIP_FIRST 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_SECOND 4, 12, 5, 13, 6, 14, 7, 15
#define ODD_WORDS 1, 1, 3, 3, 5, 5, 7, 7, 9, 9, 11, 11, 13, 13, 15, 15
#elif VECTOR_BYTES == 32
#define COUNTER_STEPS 0, 2, 1, 3 /* so that zipping stays within 128-bit halves */
#define ZIP_FIRST 0, 4, 2, 6
#define ZIP_SECOND 1, 5, 3, 7
#define ODD_WORDS 1, 1, 3, 3, 5, 5, 7, 7
#else
#define COUNTER_STEPS 0, 1
#define ZIP_FIRST 0, 2
#define ZIP_SECOND 1, 3
#define ODD_WORDS 1, 1, 3, 3
#endif

enum {
    PHILOX_ROUNDS = 10,
    COUNTER_BYTES = 16,
    COUNTERS = VECTOR_BYTES / sizeof(uint64_t),
    PHILOX_CHAINS = VECTOR_BYTES == 64 ? 4 : 2 /* independent, as many as the registers hold */
};

/* Each word lies in the low half of a 64-bit lane. The high halves are junk. */
typedef struct {
    vword64 words[4];
} philox_state;

/* A shuffle, since shifts compete with the multiplications for the processor's ports. */
KV_INLINE vword64 high_words(vword64 x) {
    typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
    return (vword64)__builtin_shufflevector((words)x, (words)x, ODD_WORDS);
}

KV_INLINE philox_state philox_round(philox_state state, const vword64 *key) {
    vword64 first = multiply_low_words(state.words[0], 0xD2511F53 + (vword64){0});
    vword64 second = multiply_low_words(state.words[2], 0xCD9E8D57 + (vword64){0});
    return (philox_state){{high_words(second) ^ (state.words[1] ^ key[0]), second,
                           high_words(first) ^ (state.words[3] ^ key[1]), first}};
}

KV_INLINE void philox_store(philox_state state, real *to) {
    vword64 front = (state.words[0] & UINT32_MAX) | state.words[1] << 32;
    vword64 back = (state.words[2] & UINT32_MAX) | state.words[3] << 32;
    store(to, (vreal)__builtin_shufflevector(front, back, ZIP_FIRST));
    store(to + LANES, (vreal)__builtin_shufflevector(front, back, ZIP_SECOND));
}

typedef struct {
    vword64 keys[PHILOX_ROUNDS][2];
    vword64 index, stream;
} philox_source;

/* Gives the end of the lanes that it fills: two vectors for each chain. */
KV_INLINE real *philox_draw(philox_source *source, int chains, real *to) {
    philox_state states[PHILOX_CHAINS];
    for (int k = 0; k < chains; k++, source->index += COUNTERS)
        states[k] = (philox_state){{source->index, source->index >> 32, source->stream, {0}}};
#pragma GCC unroll 10
    for (int round = 0; round < PHILOX_ROUNDS; round++)
#pragma GCC unroll 4
        for (int k = 0; k < chains; k++)
            states[k] = philox_round(states[k], source->keys[round]);
#pragma GCC unroll 4
    for (int k = 0; k < chains; k++, to += 2 * LANES) {
        fetch_ahead(to);
        fetch_ahead(to + LANES);
        philox_store(states[k], to);
    }
    return to;
}

/* Lanes [first, first + count) of a stream. Both are multiples of 128 bytes. */
static void philox_fill(uint64_t seed, uint32_t stream, int64_t first, int64_t count, void *lanes) {
    philox_source source;
    for (uint64_t round = 0; round < PHILOX_ROUNDS; round++) {
        source.keys[round][0] = seed + round * 0x9E3779B9 + (vword64){0};
        source.keys[round][1] = (seed >> 32) + round * 0xBB67AE85 + (vword64){0};
    }
    source.index = (uint64_t)first / (COUNTER_BYTES / sizeof(real)) + (vword64){COUNTER_STEPS};
    source.stream = stream + (vword64){0};
    real *to = lanes, *end = to + count;
    while (end - to >= PHILOX_CHAINS * 2 * LANES)
        to = philox_draw(&source, PHILOX_CHAINS, to);
    while (to < end)
        to = philox_draw(&source, 1, to);
}
