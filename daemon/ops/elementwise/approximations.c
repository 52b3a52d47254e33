#include "daemon/ops/elementwise/approximations.h"

#include <float.h>
#include <math.h>

/* Relative errors. One ULP is at most FLT_EPSILON of a value. ex2 and div are within 2 ULP of the
 * rounded result, and so within 2.5 of the exact one. */
static const double rounding = FLT_EPSILON / 2, ex2_error = 2.5 * FLT_EPSILON,
                    div_error = 2.5 * FLT_EPSILON, sqrt_error = FLT_EPSILON, tanh_error = 0x1p-11;

/* Absolute from 1/2 to 2, and relative elsewhere. */
static const double lg2_error = 0x1p-22;

/* a * (1 / b), where 1 / b may be subnormal. */
double kv_fast_quotient_error(const double *x, double y) {
    return div_error * fabs(y) + (isfinite(x[1]) ? fabs(x[0]) * FLT_TRUE_MIN : 0);
}

/* rcp, sqrt or rsqrt, or one made of another by a division. */
double kv_fast_root_error(const double *x, double y) {
    (void)x;
    return (sqrt_error + div_error) * fabs(y);
}

double kv_fast_exp2_error(const double *x, double y) {
    (void)x;
    return ex2_error * y;
}

/* ex2(x * log2 e), whose constant and product each round the exponent. Past 128 it is 0 or inf. */
static double exp_share(double x) {
    return ex2_error + 1.25 * FLT_EPSILON * fmin(fabs(x), 128);
}

double kv_fast_exp_error(const double *x, double y) {
    return exp_share(x[0]) * y;
}

/* lg2, times a rounded constant. The floor is the 2^-21.41 that CUDA gives for __logf. */
double kv_fast_log_error(const double *x, double y) {
    (void)x;
    return fmax(1.51 * lg2_error, (lg2_error + 2 * rounding) * fabs(y));
}

/* ex2(b * lg2 a). */
double kv_fast_pow_error(const double *x, double y) {
    double logarithm = fabs(log2(fabs(x[0])));
    if (logarithm == 0 || isinf(logarithm) || isinf(x[1]))
        return 0;
    double shift = fabs(x[1]) * (lg2_error * fmax(logarithm, 1) + rounding * logarithm);
    return (exp2(shift) * (1 + ex2_error) - 1) * fabs(y);
}

/* Absolute, and the same for cos: 2^-20.5 up to 2 pi, and 2^-14.7 up to 100 pi. Both are about
 * |x| / 2^23, one rounding of the angle. Nothing is promised further out, so that trend goes on,
 * doubled, until the angle is lost: a wave of any other angle is within 2, plus its own error. */
double kv_fast_sin_error(const double *x, double y) {
    (void)y;
    double angle = fabs(x[0]);
    if (angle <= 100 * M_PI)
        return exp2(angle <= 2 * M_PI ? -20.5 : -14.7);
    return fmin(angle * 0x1p-22, 2 + exp2(-20.5));
}

/* sin / cos. Where the cosine may come out as 0, so may the quotient as anything. */
double kv_fast_tan_error(const double *x, double y) {
    double error = kv_fast_sin_error(x, y), least_cosine = 1 / sqrt(1 + y * y) - error;
    if (least_cosine <= 0)
        return INFINITY;
    double shift = error * (1 + fabs(y)) / least_cosine;
    return shift + div_error * (fabs(y) + shift);
}

double kv_fast_tanh_error(const double *x, double y) {
    (void)x;
    return tanh_error * fabs(y);
}

/* A division by 1 + e^-x, in which the exponential counts for its part of the sum. */
static double logistic_share(double x) {
    return exp_share(x) / (1 + exp(x)) + rounding + div_error;
}

double kv_fast_sigmoid_error(const double *x, double y) {
    return logistic_share(x[0]) * y;
}

double kv_fast_silu_error(const double *x, double y) {
    return (logistic_share(x[0]) + rounding) * fabs(y);
}

/* log1p(e^t) / beta. log1p has no instruction, and keeps its 2 ULP. */
double kv_fast_softplus_error(const double *x, double y) {
    double t = x[0] * x[1], share = exp_share(t) + rounding * fmin(fabs(t), 128);
    return share / (1 + exp(-t)) / fabs(x[1]) + (2 * FLT_EPSILON + div_error) * fabs(y);
}

double kv_fast_mish_error(const double *x, double y) {
    return (tanh_error + exp_share(x[0]) + 3 * FLT_EPSILON) * fabs(y);
}

/* x (1 + tanh u) / 2, so the error is that of x tanh(u) / 2, which is y - x / 2. From 10 on, tanh u
 * is within 2^-125 of its limit, and must be that. */
double kv_fast_gelu_tanh_error(const double *x, double y) {
    return fabs(x[0]) < 10 ? tanh_error * fabs(y - x[0] / 2) + 4 * FLT_EPSILON * fabs(x[0]) : 0;
}
