/* SLEEF's sine, cosine and tangent, which are within 3.5 ULP. Its reduction of a large float is
 * some forty times as slow as the rest, so that is done here, in doubles. */
#pragma once

#include "kernels/builtin/math/pieces.h"

#if KV_LANE_BITS == 32
#define LARGE_ANGLE 62 /* up to here, SLEEF takes its shortest path */

/* radians + quarters * pi / 2, or 0 where it is undefined: a NaN would slow SLEEF down. */
typedef struct {
    vreal radians;
    vword quarters;
    vint is_undefined;
} angle;

KV_INLINE double nearest_whole(double x) {
    return x + 0x1.8p52 - 0x1.8p52;
}

/* 2 / pi comes in pieces whose products with a float are exact, so whole turns drop out exactly.
 * They drop out of the sum too before it gains its last digits. */
static angle reduce_large_angles(vreal x) {
    static const double pieces[] = {0x1.45f306dp-1,  0x1.9391054p-30,  0x1.4fe13abp-59,
                                    0x1.d1f534dp-88, 0x1.b81b6c5p-117, 0x1.5993c439041fep-148};
    vreal radians = {0};
    vword quarters = {0};
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        double rest = 0, whole = 0;
#pragma GCC unroll 6
        for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
            double term = x[lane] * pieces[i];
            if (FLT_MAX * pieces[i] > 0x1p48) /* too large for nearest_whole */
                term -= 4 * rint(x[lane] * (pieces[i] / 4));
            double more = nearest_whole(rest + term);
            rest += term - more;
            whole += more;
        }
        radians[lane] = (real)(rest * M_PI_2);
        quarters[lane] = (word)kv_double_bits(whole + 0x1.8p52);
    }
    vint is_large = magnitude(x) > LARGE_ANGLE;
    vint is_undefined = is_nan(radians);
    return (angle){keep(~is_undefined, choose(is_large, radians, x)), quarters & (vword)is_large,
                   is_undefined};
}

KV_INLINE bool has_large_angles(vreal x) {
    return any_above((vint)magnitude(x), (vint)splat(LARGE_ANGLE));
}

/* sin(x + quarters * pi / 2) */
static vreal large_sine(vreal x, word quarters) {
    angle reduced = reduce_large_angles(x);
    vword turned = reduced.quarters + quarters;
    vreal value = choose((turned & 1) == 0, SLEEF(sin, u35)(reduced.radians),
                         SLEEF(cos, u35)(reduced.radians));
    return (vreal)((vint)((vword)value ^ (turned >> 1 << 31)) | reduced.is_undefined);
}

static vreal large_tangent(vreal x) {
    angle reduced = reduce_large_angles(x);
    vreal value = SLEEF(tan, u35)(reduced.radians);
    value = choose((reduced.quarters & 1) == 0, value, -1 / value);
    return (vreal)((vint)value | reduced.is_undefined);
}
#endif

static inline vreal sine(vreal x) {
#if KV_LANE_BITS == 32
    if (has_large_angles(x))
        return large_sine(x, 0);
#endif
    return SLEEF(sin, u35)(x);
}

static inline vreal cosine(vreal x) {
#if KV_LANE_BITS == 32
    if (has_large_angles(x))
        return large_sine(x, 1);
#endif
    return SLEEF(cos, u35)(x);
}

static inline vreal tangent(vreal x) {
#if KV_LANE_BITS == 32
    if (has_large_angles(x))
        return large_tangent(x);
#endif
    return SLEEF(tan, u35)(x);
}
