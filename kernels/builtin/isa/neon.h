/* The primitives of vector.h for AArch64's Advanced SIMD. */
#pragma once

#include <arm_neon.h>

#define NEON(name) BY_WIDTH(name##_f32, name##_f64)
#define SLEEF(name, accuracy)                                                                      \
    BY_WIDTH(Sleef_##name##f4_##accuracy##advsimd, Sleef_##name##d2_##accuracy##advsimd)

KV_INLINE bool any(vint mask) {
    return vmaxvq_u32((uint32x4_t)mask) != 0;
}

KV_INLINE bool any_above(vint x, vint y) {
    return any(x > y);
}

KV_INLINE vreal exact_mul_add(vreal a, vreal b, vreal c) {
    return NEON(vfmaq)(c, a, b);
}

KV_INLINE vreal mul_add(vreal a, vreal b, vreal c) {
    return exact_mul_add(a, b, c);
}

KV_INLINE vreal at_most(vreal x, vreal limit) {
    return NEON(vminq)(x, limit);
}

KV_INLINE vreal at_least(vreal x, vreal limit) {
    return NEON(vmaxq)(x, limit);
}

KV_INLINE vreal square_root(vreal x) {
    return NEON(vsqrtq)(x);
}

KV_INLINE vreal round_even(vreal x) {
    return NEON(vrndnq)(x);
}

KV_INLINE vreal round_down(vreal x) {
    return NEON(vrndmq)(x);
}

KV_INLINE vreal round_up(vreal x) {
    return NEON(vrndpq)(x);
}

KV_INLINE vreal round_to_zero(vreal x) {
    return NEON(vrndq)(x);
}

KV_INLINE vword64 multiply_low_words(vword64 a, vword64 b) {
    return vmull_u32(vmovn_u64(a), vmovn_u64(b));
}

#if KV_LANE_BITS == 32
#define HAS_HALVES

KV_INLINE vreal load_halves(const uint16_t *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

KV_INLINE void store_halves(uint16_t *to, vreal x) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}
#endif
