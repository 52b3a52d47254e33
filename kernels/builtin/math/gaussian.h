/* The error function and the tail of the normal distribution. */
#pragma once

#include "kernels/builtin/math/exponential.h"

/* From here up, erfc rounds to zero. */
#define ERFC_VANISHES BY_WIDTH(11, 28)

/* e^(x^2) erfc(x) from 0 to ERFC_VANISHES. The coefficients are the Chebyshev interpolant there of
 * (x + 3) e^(x^2) erfc(x), in powers of (x - 3) / (x + 3). */
KV_INLINE vreal scaled_erfc(vreal x) {
#if KV_LANE_BITS == 32
    static const real fit[] = {1.07400691F,     -0.88339447F,    0.590228481F,    -0.310466335F,
                               0.119526904F,    -0.0268387951F,  -0.00121794866F, 0.00308217092F,
                               -0.00049362845F, -0.000331862821F};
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
#endif
    vreal inverse = 1 / (x + 3);
    return polynomial((x - 3) * inverse, fit, sizeof fit / sizeof *fit) * inverse;
}

/* e^(-rate x^2), for a rate that is a power of two. The square is split, as the exponential would
 * magnify its rounding error a hundredfold. */
KV_INLINE exp_parts bell_curve(vreal x, real rate) {
    vreal high = high_half(x);
    return exp_of_sum(high * high * -rate, (high - x) * (high + x) * rate);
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
