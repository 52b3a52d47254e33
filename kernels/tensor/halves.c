#include "kernels/tensor/halves.h"

#include "kernels/tensor/bits.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Every processor with AVX2 has F16C. */
#define WITH_AVX2 __attribute__((target("avx2,f16c")))

WITH_AVX2 static void widen(kv_dtype dtype, const uint16_t *halves, int64_t count, double *reals) {
    for (int64_t i = 0; i < count; i += 4) {
        __m128i codes = _mm_loadu_si64(halves + i);
        __m128 floats = dtype == KV_FLOAT16
                            ? _mm_cvtph_ps(codes)
                            : (__m128)_mm_unpacklo_epi16(_mm_setzero_si128(), codes);
        _mm256_storeu_pd(reals + i, _mm256_cvtps_pd(floats));
    }
}

WITH_AVX2 KV_INLINE __m256 load_short_floats(const double *reals) {
    const __m256i dropped = _mm256_set1_epi64x(KV_SHORT_FLOAT_DROPPED);
    __m128 floats[2];
    for (int half = 0; half < 2; half++) {
        __m256i bits = (__m256i)_mm256_loadu_pd(reals + 4 * half);
        floats[half] = _mm256_cvtpd_ps((__m256d)((bits | ((bits & dropped) + dropped)) & ~dropped));
    }
    return _mm256_set_m128(floats[1], floats[0]);
}

WITH_AVX2 KV_INLINE __m128i round_to_bfloat16(__m256 floats) {
    typedef uint32_t words __attribute__((vector_size(32)));
    words bits = (words)floats, is_number = (words)_mm256_cmp_ps(floats, floats, _CMP_ORD_Q);
    __m256i codes = (__m256i)((bits + (is_number & (0x7fff + (bits >> 16 & 1)))) >> 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(codes), _mm256_extracti128_si256(codes, 1));
}

WITH_AVX2 static void narrow(kv_dtype dtype, const double *reals, int64_t count, uint16_t *halves) {
    for (int64_t i = 0; i < count; i += 8) {
        __m256 floats = load_short_floats(reals + i);
        _mm_storeu_si128((__m128i *)(halves + i),
                         dtype == KV_FLOAT16 ? _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT)
                                             : round_to_bfloat16(floats));
    }
}

static int64_t convertible(int64_t count) {
    return __builtin_cpu_supports("avx2") ? count - count % 8 : 0;
}

int64_t kv_widen_halves(kv_dtype dtype, const void *packed, int64_t count, double *reals) {
    if ((count = convertible(count)))
        widen(dtype, packed, count, reals);
    return count;
}

int64_t kv_narrow_halves(kv_dtype dtype, const double *reals, int64_t count, void *packed) {
    if ((count = convertible(count)))
        narrow(dtype, reals, count, packed);
    return count;
}
#else
int64_t kv_widen_halves(kv_dtype dtype, const void *packed, int64_t count, double *reals) {
    (void)dtype, (void)packed, (void)count, (void)reals;
    return 0;
}

int64_t kv_narrow_halves(kv_dtype dtype, const double *reals, int64_t count, void *packed) {
    (void)dtype, (void)reals, (void)count, (void)packed;
    return 0;
}
#endif
