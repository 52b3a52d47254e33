#include "daemon/judge/inputs/random.h"

#include "kernels/tensor/bits.h"
#include "kernels/tensor/view.h"

#include <Random123/philox.h>
#include <math.h>

/* Philox block N of a stream has the counter {N low, N high, stream, domain} and gives words 2N
 * and 2N + 1. The domain keeps these apart from the numbers of a sampler given the same seed. */
enum { DOMAIN = 0x6b657661, VECTOR_BLOCKS = 8 };

static void fill_blocks(uint64_t seed, uint32_t stream, uint64_t block, int64_t count,
                        uint64_t *words) {
    philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    for (int64_t i = 0; i < count; i++, block++) {
        philox4x32_ctr_t counter = {{(uint32_t)block, (uint32_t)(block >> 32), stream, DOMAIN}};
        philox4x32_ctr_t out = philox4x32(counter, key);
        words[2 * i] = out.v[0] | (uint64_t)out.v[1] << 32;
        words[2 * i + 1] = out.v[2] | (uint64_t)out.v[3] << 32;
    }
}

#ifdef __x86_64__
#include <immintrin.h>

/* Each 64-bit lane holds one 32-bit word. The multiplier ignores what collects above it. The blocks
 * share their counters' high word, so that much of the first two rounds is done only once. */
__attribute__((target("avx2"))) static void
fill_vector_blocks(uint64_t seed, uint32_t stream, uint64_t block, int64_t count, uint64_t *words) {
    enum { GROUPS = VECTOR_BLOCKS / 4, ROUNDS = 10 };
    const __m256i m0 = _mm256_set1_epi64x(PHILOX_M4x32_0), m1 = _mm256_set1_epi64x(PHILOX_M4x32_1);
    __m256i keys[ROUNDS][2];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        keys[round][0] = _mm256_set1_epi64x((uint32_t)seed + round * PHILOX_W32_0);
        keys[round][1] = _mm256_set1_epi64x((uint32_t)(seed >> 32) + round * PHILOX_W32_1);
    }
    __m256i next = _mm256_set1_epi64x((uint32_t)block) + _mm256_setr_epi64x(0, 2, 1, 3);
    for (int64_t done = 0; done < count; done += VECTOR_BLOCKS) {
        __m256i c[GROUPS][4];
        for (int g = 0; g < GROUPS; g++, next += 4) {
            c[g][0] = next;
            c[g][1] = _mm256_set1_epi64x((int64_t)(block >> 32));
            c[g][2] = _mm256_set1_epi64x(stream);
            c[g][3] = _mm256_set1_epi64x(DOMAIN);
        }
#pragma GCC unroll 10
        for (int round = 0; round < ROUNDS; round++)
            for (int g = 0; g < GROUPS; g++) {
                __m256i p0 = _mm256_mul_epu32(c[g][0], m0), p1 = _mm256_mul_epu32(c[g][2], m1);
                c[g][0] = _mm256_srli_epi64(p1, 32) ^ (c[g][1] ^ keys[round][0]);
                c[g][2] = _mm256_srli_epi64(p0, 32) ^ (c[g][3] ^ keys[round][1]);
                c[g][1] = p1;
                c[g][3] = p0;
            }
        for (int g = 0; g < GROUPS; g++, words += 8) {
            __m256i even = _mm256_blend_epi32(c[g][0], _mm256_slli_epi64(c[g][1], 32), 0xaa);
            __m256i odd = _mm256_blend_epi32(c[g][2], _mm256_slli_epi64(c[g][3], 32), 0xaa);
            _mm256_storeu_si256((__m256i *)words, _mm256_unpacklo_epi64(even, odd));
            _mm256_storeu_si256((__m256i *)(words + 4), _mm256_unpackhi_epi64(even, odd));
        }
    }
}
#endif

static void fill_fastest(uint64_t seed, uint32_t stream, uint64_t block, int64_t count,
                         uint64_t *words) {
    int64_t done = 0;
#ifdef __x86_64__
    if (count >= VECTOR_BLOCKS && (uint32_t)block + count <= INT64_C(1) << 32 &&
        __builtin_cpu_supports("avx2")) {
        done = count - count % VECTOR_BLOCKS;
        fill_vector_blocks(seed, stream, block, done, words);
    }
#endif
    fill_blocks(seed, stream, block + (uint64_t)done, count - done, words + 2 * done);
}

uint64_t kv_random_word(uint64_t seed, uint32_t stream, int64_t index) {
    uint64_t pair[2];
    fill_blocks(seed, stream, (uint64_t)index / 2, 1, pair);
    return pair[index & 1];
}

void kv_random_words(uint64_t seed, uint32_t stream, int64_t first, int64_t count,
                     uint64_t *words) {
    int64_t lead = count > 0 && first % 2, pairs = (count - lead) / 2;
    if (lead)
        words[0] = kv_random_word(seed, stream, first);
    fill_fastest(seed, stream, (uint64_t)(first + lead) / 2, pairs, words + lead);
    if (lead + 2 * pairs < count)
        words[count - 1] = kv_random_word(seed, stream, first + count - 1);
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
