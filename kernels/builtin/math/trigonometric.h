/* Trigonometry, mostly SLEEF's, which is within 3.5 ULP. Its reduction of a large float is some
 * forty times as slow as the rest, so that is done here, in doubles. */
#pragma once

#include "kernels/builtin/math/pieces.h"

#define LARGE_ANGLE 62 /* up to here, SLEEF takes its shortest path for floats */

#if KV_LANE_BITS == 32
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
    ALL_LANES_AT_ONCE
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

static vreal any_sine(vreal x) {
#if KV_LANE_BITS == 32
    if (has_large_angles(x))
        return large_sine(x, 0);
#endif
    return SLEEF(sin, u35)(x);
}

static inline vreal any_cosine(vreal x) {
#if KV_LANE_BITS == 32
    if (has_large_angles(x))
        return large_sine(x, 1);
#endif
    return SLEEF(cos, u35)(x);
}

static vreal any_tangent(vreal x) {
#if KV_LANE_BITS == 32
    if (has_large_angles(x))
        return large_tangent(x);
#endif
    return SLEEF(tan, u35)(x);
}

#if KV_LANE_BITS == 32
/* From 0 to 1, by a minimax fit. SLEEF's takes powers of x that are subnormal for most wide values.
 * The value is below x, which serves if negligible. */
KV_INLINE vreal unit_arctangent(vreal x) {
    static const real fit[] = {-0.333331525F,  0.199937686F,  -0.142110243F,  0.106658928F,
                               -0.0755199343F, 0.0432094261F, -0.0163665209F, 0.00292035984F};
    vreal bounded = at_least(x, splat(NEGLIGIBLE)), square = bounded * bounded;
    return at_most(
        x, mul_add(bounded * square, polynomial(square, fit, sizeof fit / sizeof *fit), bounded));
}

KV_INLINE vreal arctangent(vreal x) {
    vreal size = magnitude(x);
    vreal value = unit_arctangent(at_most(size, 1 / between(size, 1, 4 / NEGLIGIBLE)));
    return with_sign_of(choose(size > 1, (real)M_PI_2 - value, value), x);
}

/* Two zeros or two infinities have no quotient. */
KV_INLINE vreal angle_of_point(vreal x, vreal y) {
    vreal across = magnitude(x), up = magnitude(y);
    vint is_steep = up > across;
    vreal slope = choose(is_steep, across, up) / choose(is_steep, up, across);
    vreal value = unit_arctangent(choose(up == across, keep(up > 0, splat(1)), slope));
    value = choose(is_steep, (real)M_PI_2 - value, value);
    return with_sign_of(choose((vint)x < 0, (real)M_PI - value, value), y);
}
#else
/* It takes a large value's reciprocal, which must not be tiny either. */
static inline vreal bounded_arctangent(vreal x) {
    return SLEEF(atan, u35)(between(x, -4 / NEGLIGIBLE, 4 / NEGLIGIBLE));
}

KV_INLINE vreal arctangent(vreal x) {
    return through_zero(bounded_arctangent, 1, x);
}

KV_INLINE vreal angle_of_point(vreal x, vreal y) {
    return SLEEF(atan2, u35)(y, x);
}
#endif
