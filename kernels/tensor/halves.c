#include "kernels/tensor/halves.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Every processor with AVX2 has F16C. */
#define WITH_F16C __attribute__((target("avx2,f16c")))

WITH_F16C static void widen(const uint16_t *halves, int64_t count, float *floats) {
    for (int64_t i = 0; i < count; i += 8)
        _mm256_storeu_ps(floats + i,
                         _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(halves + i))));
}

WITH_F16C static void narrow(const float *floats, int64_t count, uint16_t *halves) {
    for (int64_t i = 0; i < count; i += 8)
        _mm_storeu_si128((__m128i *)(halves + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(floats + i), _MM_FROUND_TO_NEAREST_INT));
}

static int64_t convertible(int64_t count) {
    return __builtin_cpu_supports("avx2") ? count - count % 8 : 0;
}

int64_t kv_widen_halves(const void *packed, int64_t count, float *floats) {
    if ((count = convertible(count)))
        widen(packed, count, floats);
    return count;
}

int64_t kv_narrow_halves(const float *floats, int64_t count, void *packed) {
    if ((count = convertible(count)))
        narrow(floats, count, packed);
    return count;
}
#else
int64_t kv_widen_halves(const void *packed, int64_t count, float *floats) {
    (void)packed, (void)count, (void)floats;
    return 0;
}

int64_t kv_narrow_halves(const float *floats, int64_t count, void *packed) {
    (void)floats, (void)count, (void)packed;
    return 0;
}
#endif
