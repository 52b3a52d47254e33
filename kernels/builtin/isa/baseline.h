/* The primitives of vector.h with no intrinsics, for whatever the compiler targets by default. */
#pragma once

#if defined(__x86_64__)
#define SLEEF(name, accuracy)                                                                      \
    BY_WIDTH(Sleef_##name##f4_##accuracy##sse2, Sleef_##name##d2_##accuracy##sse2)
#else
#define SLEEF(name, accuracy) BY_WIDTH(Sleef_##name##f4_##accuracy, Sleef_##name##d2_##accuracy)
#endif

KV_INLINE bool any(vint mask) {
    return (((vword64)mask)[0] | ((vword64)mask)[1]) != 0;
}

KV_INLINE bool any_above(vint x, vint y) {
    return any(x > y);
}

static inline vreal exact_mul_add(vreal a, vreal b, vreal c) {
    for (int lane = 0; lane < LANES; lane++)
        c[lane] = BY_WIDTH(fmaf, fma)(a[lane], b[lane], c[lane]);
    return c;
}

KV_INLINE vreal mul_add(vreal a, vreal b, vreal c) {
    return a * b + c;
}

KV_INLINE vreal at_most(vreal x, vreal limit) {
    return choose(x > limit, limit, x);
}

KV_INLINE vreal at_least(vreal x, vreal limit) {
    return choose(x < limit, limit, x);
}

KV_INLINE vreal square_root(vreal x) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = BY_WIDTH(sqrtf, sqrt)(x[lane]);
    return x;
}

KV_INLINE vreal round_even(vreal x) {
    vreal size = magnitude(x);
    return choose(size < ALL_WHOLE, with_sign_of(size + ALL_WHOLE - ALL_WHOLE, x), x);
}

KV_INLINE vreal round_down(vreal x) {
    vreal nearest = round_even(x);
    return nearest - keep(nearest > x, splat(1));
}

KV_INLINE vreal round_up(vreal x) {
    return -round_down(-x);
}

KV_INLINE vreal round_to_zero(vreal x) {
    return with_sign_of(round_down(magnitude(x)), x);
}

KV_INLINE vword64 multiply_low_words(vword64 a, vword64 b) {
    return (a & UINT32_MAX) * (b & UINT32_MAX);
}
