#include "daemon/judge/inputs/random.h"

#include "kernels/tensor/bits.h"

#include <Random123/philox.h>
#include <math.h>

/* Philox block N of a stream has the counter {N low, N high, stream, domain} and gives words 2N
 * and 2N + 1. The domain keeps these apart from the numbers of a sampler given the same seed. */
enum { DOMAIN = 0x6b657661 };

KV_INLINE void fill_block(uint64_t seed, uint32_t stream, uint64_t block, uint64_t *pair) {
    philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    philox4x32_ctr_t counter = {{(uint32_t)block, (uint32_t)(block >> 32), stream, DOMAIN}};
    philox4x32_ctr_t out = philox4x32(counter, key);
    pair[0] = out.v[0] | (uint64_t)out.v[1] << 32;
    pair[1] = out.v[2] | (uint64_t)out.v[3] << 32;
}

uint64_t kv_random_word(uint64_t seed, uint32_t stream, int64_t index) {
    uint64_t pair[2];
    fill_block(seed, stream, (uint64_t)index / 2, pair);
    return pair[index & 1];
}

KV_HOT static void fill_from_philox(uint64_t seed, uint32_t stream, int64_t first, int64_t count,
                                    uint64_t *words) {
    int64_t lead = count > 0 && first % 2, pairs = (count - lead) / 2;
    if (lead)
        words[0] = kv_random_word(seed, stream, first);
    for (int64_t i = 0; i < pairs; i++)
        fill_block(seed, stream, (uint64_t)((first + lead) / 2 + i), words + lead + 2 * i);
    if (lead + 2 * pairs < count)
        words[count - 1] = kv_random_word(seed, stream, first + count - 1);
}

/* Output `index` of Steele, Lea and Flood's SplitMix64, started at `state`. */
KV_INLINE uint64_t split_mix(uint64_t state, uint64_t index) {
    return kv_scramble(state + (index + 1) * 0x9e3779b97f4a7c15U);
}

KV_INLINE uint64_t start_of(const kv_spec *spec, uint32_t stream) {
    return split_mix(split_mix(spec->seed, 0), stream);
}

uint64_t kv_random_word_behind(const kv_spec *spec, uint32_t stream, int64_t index) {
    return spec->generator == 1 ? kv_random_word(spec->seed, stream, index)
                                : split_mix(start_of(spec, stream), (uint64_t)index);
}

KV_HOT void kv_random_words(const kv_spec *spec, uint32_t stream, int64_t first, int64_t count,
                            uint64_t *words) {
    if (spec->generator == 1) {
        fill_from_philox(spec->seed, stream, first, count, words);
        return;
    }
    uint64_t state = start_of(spec, stream);
    for (int64_t i = 0; i < count; i++)
        words[i] = split_mix(state, (uint64_t)(first + i));
}

void kv_random_halves(const kv_spec *spec, int k, int64_t first, int64_t count,
                      kv_half_words *random) {
    kv_random_words(spec, KV_STREAM_INPUT + (uint32_t)k, first / 2, (count + 1) / 2, random->words);
}

/* ln x = k ln 2 + 2 atanh((m - 1) / (m + 1)), from IEEE operations alone, for a normal x. */
KV_INLINE double portable_log(double x) {
    uint64_t bits = kv_double_bits(x);
    double exponent = kv_bits_double(kv_double_bits(0x1p52) | bits >> 52) - (0x1p52 + 1022);
    double m = kv_bits_double(kv_double_bits(0.5) | (bits << 12 >> 12)) * M_SQRT2;
    double s = (m - 1) / (m + 1), series = 0;
#pragma GCC unroll 8
    for (int n = 15; n >= 1; n -= 2)
        series = series * s * s + 1.0 / n;
    return (exponent - 0.5) * M_LN2 + 2 * s * series;
}

/* For |x| <= pi/2. */
KV_INLINE double portable_sine(double x) {
    double series = 1;
#pragma GCC unroll 8
    for (int n = 16; n >= 2; n -= 2)
        series = 1 - series * (x * x) * (1.0 / (n * (n + 1)));
    return x * series;
}

/* In (0, 1). AVX2 can't convert 64-bit integers, so the half goes into a double's low bits. */
KV_INLINE double centred(uint64_t half) {
    return (kv_bits_double(kv_double_bits(0x1p52) | half) - 0x1p52 + 0.5) * 0x1p-32;
}

/* Box and Muller's transform of each word's two halves. Two short loops overlap better than one. */
KV_HOT void kv_random_normals(const uint64_t *restrict words, int64_t count,
                              double *restrict normals) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        normals[i] = sqrt(-2 * portable_log(centred(words[i] >> 32)));
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        normals[i] *= portable_sine((centred(words[i] & UINT32_MAX) - 0.5) * M_PI);
}

double kv_random_normal(uint64_t word) {
    double normal;
    kv_random_normals(&word, 1, &normal);
    return normal;
}
