/* The error function and the tail of the normal distribution. */
#pragma once

#include "kernels/builtin/math/exponential.h"

/* From here up, erfc rounds to zero. */
#define ERFC_VANISHES BY_WIDTH(11, 28)

/* e^(x^2) erfc(x) from 0 to ERFC_VANISHES. For floats it is a minimax rational fit. For doubles the
 * coefficients are the Chebyshev interpolant of x + 3 times it, in powers of (x - 3) / (x + 3). */
KV_INLINE vreal scaled_erfc(vreal x) {
#if KV_LANE_BITS == 32
    static const real top[] = {1, 1.24341083F, 0.736745F, 0.231629476F, 0.0332849845F};
    static const real bottom[] = {1,           2.37179041F,  2.41301537F,
                                  1.33494651F, 0.410576135F, 0.0589955039F};
    return polynomial(x, top, sizeof top / sizeof *top) /
           polynomial(x, bottom, sizeof bottom / sizeof *bottom);
#else
    static const real fit[] = {
        1.0740069070883398,      -0.8833944531698837,     0.5902283571041004,
        -0.3104672619005527,     0.11952776128738794,     -0.026827234624950198,
        -0.0012124166297047625,  0.003034062007973329,    -0.000548309659577885,
        -0.0002767778983471239,  0.00010756124911146757,  3.0398391001005668e-05,
        -1.7469493531903413e-05, -4.74978324582527e-06,   2.76233565354979e-06,
        9.995012088631186e-07,   -4.0247942021736004e-07, -2.3318719338409497e-07,
        4.009259410305053e-08,   4.8813017932609656e-08,  2.4829562265305744e-09,
        -6.384304468234438e-09,  -1.6131849000325598e-09};
    vreal inverse = 1 / (x + 3);
    return polynomial((x - 3) * inverse, fit, sizeof fit / sizeof *fit) * inverse;
#endif
}

/* e^(-rate x^2), for a rate that is a power of two. The square's rounding error is carried along,
 * as the exponential would magnify it a hundredfold. */
KV_INLINE exp_parts bell_curve(vreal x, real rate) {
    vreal scaled = x * -rate, square = scaled * x;
    return exp_of_sum(square, exact_mul_add(scaled, x, -square));
}

/* erfc(|x|). */
KV_INLINE vreal erfc_of_magnitude(vreal x) {
    x = between(magnitude(x), NEGLIGIBLE, ERFC_VANISHES);
    return exp_times(bell_curve(x, 1), scaled_erfc(x));
}

#if KV_LANE_BITS == 32
/* 1 - e^(ln erfc(|x|)), with a minimax fit of 1 + ln(erfc(x)) / x up to where erf rounds to 1. */
static inline vreal error_function(vreal x) {
    static const real fit[] = {-0.128379166F,   -0.636619568F,    -0.102776304F,
                               0.0191478226F,   0.000169503473F,  -0.00167567388F,
                               0.000637360616F, -0.000118860022F, 9.38774701e-06F};
    vreal size = at_most(magnitude(x), splat(4));
    vreal exponent = mul_add(size, polynomial(size, fit, sizeof fit / sizeof *fit), -size);
    return with_sign_of(exp_less_one(exp_of(exponent)), x);
}
#else
/* erf(x) for |x| < 1, by Taylor's series: the terms are (-1)^n x^(2n+1) / (n! (2n + 1)). */
KV_INLINE vreal erf_near_zero(vreal x) {
    static const real series[] = {M_2_SQRTPI,
                                  -M_2_SQRTPI / 3,
                                  M_2_SQRTPI / 10,
                                  -M_2_SQRTPI / 42,
                                  M_2_SQRTPI / 216,
                                  -M_2_SQRTPI / 1320,
                                  M_2_SQRTPI / 9360,
                                  -M_2_SQRTPI / 75600,
                                  M_2_SQRTPI / 685440,
                                  -M_2_SQRTPI / 6894720,
                                  M_2_SQRTPI / 76204800,
                                  -M_2_SQRTPI / 918086400,
                                  M_2_SQRTPI / 11975040000,
                                  -M_2_SQRTPI / 168129561600,
                                  M_2_SQRTPI / 2528170444800,
                                  -M_2_SQRTPI / 40537905408000,
                                  M_2_SQRTPI / 690452066304000.0,
                                  -M_2_SQRTPI / 12449059983360000.0};
    return x * polynomial(x * x, series, sizeof series / sizeof *series);
}

static inline vreal error_function(vreal x) {
    return choose(magnitude(x) < 1, erf_near_zero(x), with_sign_of(1 - erfc_of_magnitude(x), x));
}
#endif
