/* Philox4x32-10 (Salmon et al., 2011) on vectors of counters. The key is the seed, and the counter
 * is (its index's low word, high word, the stream, 0). Each gives 16 bytes of its stream. */
#pragma once

#include "kernels/builtin/isa/vector.h"

#if VECTOR_BYTES == 64
#define COUNTER_STEPS 0, 1, 2, 3, 4, 5, 6, 7
#define ZIP_FIRST 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_SECOND 4, 12, 5, 13, 6, 14, 7, 15
#elif VECTOR_BYTES == 32
#define COUNTER_STEPS 0, 2, 1, 3 /* so that zipping stays within 128-bit halves */
#define ZIP_FIRST 0, 4, 2, 6
#define ZIP_SECOND 1, 5, 3, 7
#else
#define COUNTER_STEPS 0, 1
#define ZIP_FIRST 0, 2
#define ZIP_SECOND 1, 3
#endif

enum {
    PHILOX_ROUNDS = 10,
    COUNTER_BYTES = 16,
    COUNTERS = VECTOR_BYTES / sizeof(uint64_t),
    PHILOX_BATCH = 128 / (COUNTERS * COUNTER_BYTES) > 1 ? 2 : 1 /* independent chains in flight */
};

/* Each word lies in the low half of a 64-bit lane. The high halves are junk. */
typedef struct {
    vword64 words[4];
} philox_state;

KV_INLINE philox_state philox_round(philox_state state, const vword64 *key) {
    vword64 first = multiply_low_words(state.words[0], 0xD2511F53 + (vword64){0});
    vword64 second = multiply_low_words(state.words[2], 0xCD9E8D57 + (vword64){0});
    return (philox_state){{second >> 32 ^ (state.words[1] ^ key[0]), second,
                           first >> 32 ^ (state.words[3] ^ key[1]), first}};
}

KV_INLINE void philox_store(philox_state state, real *to) {
    vword64 front = (state.words[0] & UINT32_MAX) | state.words[1] << 32;
    vword64 back = (state.words[2] & UINT32_MAX) | state.words[3] << 32;
    store(to, (vreal)__builtin_shufflevector(front, back, ZIP_FIRST));
    store(to + LANES, (vreal)__builtin_shufflevector(front, back, ZIP_SECOND));
}

/* Lanes [first, first + count) of a stream. Both are multiples of 128 bytes. */
static void philox_fill(uint64_t seed, uint32_t stream, int64_t first, int64_t count, void *lanes) {
    vword64 keys[PHILOX_ROUNDS][2];
    for (uint64_t round = 0; round < PHILOX_ROUNDS; round++) {
        keys[round][0] = seed + round * 0x9E3779B9 + (vword64){0};
        keys[round][1] = (seed >> 32) + round * 0xBB67AE85 + (vword64){0};
    }
    vword64 index = (uint64_t)first / (COUNTER_BYTES / sizeof(real)) + (vword64){COUNTER_STEPS};
    for (int64_t done = 0; done < count; done += PHILOX_BATCH * 2 * LANES) {
        philox_state states[PHILOX_BATCH];
        for (int k = 0; k < PHILOX_BATCH; k++, index += COUNTERS)
            states[k] = (philox_state){{index, index >> 32, stream + (vword64){0}, {0}}};
#pragma GCC unroll 10
        for (int round = 0; round < PHILOX_ROUNDS; round++)
            for (int k = 0; k < PHILOX_BATCH; k++)
                states[k] = philox_round(states[k], keys[round]);
        for (int k = 0; k < PHILOX_BATCH; k++)
            philox_store(states[k], (real *)lanes + done + k * 2 * LANES);
    }
}
