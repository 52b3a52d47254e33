/* The primitives of vector.h for AVX2 with FMA and F16C, and for AVX-512. */
#pragma once

#include <immintrin.h>

#if defined(__AVX512F__)
#define AVX(name) _mm512_##name
#define ROUND AVX_REAL(roundscale)
#define SLEEF(name, accuracy)                                                                      \
    BY_WIDTH(Sleef_##name##f16_##accuracy##avx512f, Sleef_##name##d8_##accuracy##avx512f)
typedef __m512i avx_bits;
typedef __m256i avx_halves;

KV_INLINE bool any(vint mask) {
    return _mm512_test_epi32_mask((avx_bits)mask, (avx_bits)mask) != 0;
}

KV_INLINE bool any_above(vint x, vint y) {
    return BY_WIDTH(_mm512_cmpgt_epi32_mask, _mm512_cmpgt_epi64_mask)((avx_bits)x, (avx_bits)y);
}
#else
#define AVX(name) _mm256_##name
#define ROUND AVX_REAL(round)
#define SLEEF(name, accuracy)                                                                      \
    BY_WIDTH(Sleef_##name##f8_##accuracy##avx2, Sleef_##name##d4_##accuracy##avx2)
typedef __m256i avx_bits;
typedef __m128i avx_halves;

KV_INLINE bool any(vint mask) {
    return _mm256_movemask_ps((__m256)mask) != 0;
}

KV_INLINE bool any_above(vint x, vint y) {
    return any(x > y);
}
#endif

#define AVX_REAL(name) BY_WIDTH(AVX(name##_ps), AVX(name##_pd))

KV_INLINE vreal exact_mul_add(vreal a, vreal b, vreal c) {
    return AVX_REAL(fmadd)(a, b, c);
}

KV_INLINE vreal mul_add(vreal a, vreal b, vreal c) {
    return exact_mul_add(a, b, c);
}

KV_INLINE vreal at_most(vreal x, vreal limit) {
    return AVX_REAL(min)(limit, x);
}

KV_INLINE vreal at_least(vreal x, vreal limit) {
    return AVX_REAL(max)(limit, x);
}

KV_INLINE vreal square_root(vreal x) {
    return AVX_REAL(sqrt)(x);
}

KV_INLINE vreal round_even(vreal x) {
    return ROUND(x, _MM_FROUND_TO_NEAREST_INT);
}

KV_INLINE vreal round_down(vreal x) {
    return ROUND(x, _MM_FROUND_TO_NEG_INF);
}

KV_INLINE vreal round_up(vreal x) {
    return ROUND(x, _MM_FROUND_TO_POS_INF);
}

KV_INLINE vreal round_to_zero(vreal x) {
    return ROUND(x, _MM_FROUND_TO_ZERO);
}

KV_INLINE vword64 multiply_low_words(vword64 a, vword64 b) {
    return (vword64)AVX(mul_epu32)((avx_bits)a, (avx_bits)b);
}

#if KV_LANE_BITS == 32
#define HAS_HALVES

KV_INLINE vreal load_halves(const uint16_t *from) {
    avx_halves halves;
    memcpy(&halves, from, sizeof halves);
    return AVX(cvtph_ps)(halves);
}

KV_INLINE void store_halves(uint16_t *to, vreal x) {
    avx_halves halves = AVX(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
    memcpy(to, &halves, sizeof halves);
}
#endif
