/* Activations. Each limit is what the usual stable formula needs when its libm calls use all of
 * OpenCL's allowance. A floor in smallest normals covers an e^-x that overflows where the result
 * is barely above zero; a floor in epsilons covers a formula that cancels by design. */
#include "daemon/ops/elementwise/approximations.h"

#include <math.h>

static double relu(double x) {
    return x < 0 ? 0 : x;
}

static uint64_t relu_uint64(uint64_t a, uint64_t unused) {
    (void)unused;
    return a;
}

static int64_t relu_integer(int64_t a, int64_t unused) {
    (void)unused;
    return a < 0 ? 0 : a;
}

static double leaky_relu(const double *x) {
    return x[0] > 0 ? x[0] : x[0] * x[1];
}

static long double leaky_relu_wide(const double *x) {
    return x[0] > 0 ? x[0] : (long double)x[0] * x[1];
}

static int leaky_relu_exact(mpfr_ptr y, const double *x) {
    mpfr_set_d(y, x[0], MPFR_RNDN);
    return x[0] > 0 ? 0 : mpfr_mul_d(y, y, x[1], MPFR_RNDN);
}

/* x times a gate that vanishes as x falls: at -inf the limit is -0, where the product is NaN. */
static double gated(double x, double gate) {
    return x == -INFINITY ? -0.0 : x * gate;
}

static long double gated_wide(long double x, long double gate) {
    return x == -INFINITY ? -0.0L : x * gate;
}

static int gated_exact(mpfr_ptr gate, double x) {
    return x == -INFINITY ? mpfr_set_d(gate, -0.0, MPFR_RNDN)
                          : mpfr_mul_d(gate, gate, x, MPFR_RNDN);
}

static bool gated_accepts(const kv_spec *spec, const kv_number *inputs, kv_number actual) {
    (void)spec;
    return inputs[0].real == -INFINITY && isnan(actual.real);
}

static int apply_logistic(mpfr_ptr y) {
    mpfr_neg(y, y, MPFR_RNDN);
    mpfr_exp(y, y, MPFR_RNDN);
    mpfr_add_ui(y, y, 1, MPFR_RNDN);
    return mpfr_ui_div(y, 1, y, MPFR_RNDN);
}

static double sigmoid(const double *x) {
    return 1 / (1 + exp(-x[0]));
}

static long double sigmoid_wide(const double *x) {
    return 1 / (1 + expl(-x[0]));
}

static int sigmoid_exact(mpfr_ptr y, const double *x) {
    mpfr_set_d(y, x[0], MPFR_RNDN);
    return apply_logistic(y);
}

static double silu(const double *x) {
    return gated(x[0], sigmoid(x));
}

static long double silu_wide(const double *x) {
    return gated_wide(x[0], sigmoid_wide(x));
}

static int silu_exact(mpfr_ptr y, const double *x) {
    sigmoid_exact(y, x);
    return gated_exact(y, x[0]);
}

/* In a negative tail, the rounding of an exponential's argument grows with its size, past what a
 * long double screen may lose. MPFR serves there, until float64 underflows. */
static long double through_mpfr(int (*exact)(mpfr_ptr, const double *), const double *x) {
    MPFR_DECL_INIT(y, 96);
    exact(y, x);
    return mpfr_get_ld(y, MPFR_RNDN);
}

static double gelu(const double *x) {
    return gated(x[0], erfc(-x[0] * M_SQRT1_2) / 2);
}

static int gelu_exact(mpfr_ptr y, const double *x) {
    mpfr_set_d(y, 0.5, MPFR_RNDN);
    mpfr_sqrt(y, y, MPFR_RNDN);
    mpfr_mul_d(y, y, -x[0], MPFR_RNDN);
    mpfr_erfc(y, y, MPFR_RNDN);
    mpfr_div_2ui(y, y, 1, MPFR_RNDN);
    return gated_exact(y, x[0]);
}

/* erfc is so steep that the rounding of x / sqrt(2) matters. The constant's leading bits times a
 * double are exact, which gives that rounding; one Taylor term takes it back. */
static long double gelu_wide(const double *x) {
    const long double head = 0x1.6ap-1L, tail = 0.0000755311865475244008443621048490392848L;
    long double t = -x[0] * head - x[0] * tail, gate = erfcl(t);
    if (t > 0.5L && t < 30)
        gate -= ((-x[0] * head - t) - x[0] * tail) * M_2_SQRTPIl * expl(-t * t);
    return gated_wide(x[0], gate / 2);
}

/* (1 + tanh u) / 2 is the logistic function of 2u, which doesn't cancel. */
static double gelu_tanh(const double *x) {
    double inner = M_2_SQRTPI * M_SQRT2 * x[0] * (1 + 0.044715 * x[0] * x[0]);
    return gated(x[0], 1 / (1 + exp(-inner)));
}

static int gelu_tanh_exact(mpfr_ptr y, const double *x) {
    mpfr_t scale;
    mpfr_init2(scale, mpfr_get_prec(y));
    mpfr_const_pi(scale, MPFR_RNDN);
    mpfr_ui_div(scale, 8, scale, MPFR_RNDN);
    mpfr_sqrt(scale, scale, MPFR_RNDN);
    mpfr_set_d(y, x[0], MPFR_RNDN);
    mpfr_pow_ui(y, y, 3, MPFR_RNDN);
    mpfr_mul_ui(y, y, 44715, MPFR_RNDN);
    mpfr_div_ui(y, y, 1000000, MPFR_RNDN);
    mpfr_add_d(y, y, x[0], MPFR_RNDN);
    mpfr_mul(y, y, scale, MPFR_RNDN);
    mpfr_clear(scale);
    apply_logistic(y);
    return gated_exact(y, x[0]);
}

static long double gelu_tanh_wide(const double *x) {
    if (x[0] < -2 && x[0] > -23)
        return through_mpfr(gelu_tanh_exact, x);
    long double inner = M_2_SQRTPIl * M_SQRT2l * x[0] * (1 + 0.044715L * x[0] * x[0]);
    return gated_wide(x[0], 1 / (1 + expl(-inner)));
}

static double elu(const double *x) {
    return x[0] > 0 ? x[0] : x[1] * expm1(x[0]);
}

static long double elu_wide(const double *x) {
    return x[0] > 0 ? x[0] : x[1] * expm1l(x[0]);
}

static int elu_exact(mpfr_ptr y, const double *x) {
    mpfr_set_d(y, x[0], MPFR_RNDN);
    if (x[0] > 0)
        return 0;
    mpfr_expm1(y, y, MPFR_RNDN);
    return mpfr_mul_d(y, y, x[1], MPFR_RNDN);
}

/* ln(1 + e^t), without overflow. */
static double log1pexp(double t) {
    return (t > 0 ? t : 0) + log1p(exp(-fabs(t)));
}

static long double log1pexp_wide(long double t) {
    return (t > 0 ? t : 0) + log1pl(expl(-fabsl(t)));
}

static void apply_log1pexp(mpfr_ptr y) {
    if (mpfr_cmp_ui(y, 1000000) > 0)
        return;
    mpfr_exp(y, y, MPFR_RNDN);
    mpfr_log1p(y, y, MPFR_RNDN);
}

static bool is_past_threshold(const double *x) {
    return x[0] * x[1] > x[2];
}

static double softplus(const double *x) {
    return is_past_threshold(x) ? x[0] : log1pexp(x[0] * x[1]) / x[1];
}

static int softplus_exact(mpfr_ptr y, const double *x) {
    mpfr_set_d(y, x[0], MPFR_RNDN);
    if (is_past_threshold(x))
        return 0;
    mpfr_mul_d(y, y, x[1], MPFR_RNDN);
    apply_log1pexp(y);
    return mpfr_div_d(y, y, x[1], MPFR_RNDN);
}

static long double softplus_wide(const double *x) {
    long double t = (long double)x[0] * x[1];
    bool product_is_exact = x[1] == (float)x[1] && fmal(x[0], x[1], -t) == 0;
    if (t < -4 && t > -1500 && x[1] != 1 && !product_is_exact)
        return through_mpfr(softplus_exact, x);
    return is_past_threshold(x) ? x[0] : log1pexp_wide(t) / x[1];
}

static bool check_softplus(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    if (params[0].real == 0 || isinf(params[0].real))
        return kv_invalid(error, "/params/beta", "beta must be finite and not 0");
    return true;
}

static double mish(const double *x) {
    return gated(x[0], tanh(log1pexp(x[0])));
}

static long double mish_wide(const double *x) {
    return gated_wide(x[0], tanhl(log1pexp_wide(x[0])));
}

static int mish_exact(mpfr_ptr y, const double *x) {
    mpfr_set_d(y, x[0], MPFR_RNDN);
    apply_log1pexp(y);
    mpfr_tanh(y, y, MPFR_RNDN);
    return gated_exact(y, x[0]);
}

static double within_three(double x) {
    return x < -3 ? -3 : x > 3 ? 3 : x;
}

static double hardsigmoid(const double *x) {
    return (within_three(x[0]) + 3) / 6;
}

static long double hardsigmoid_wide(const double *x) {
    return (within_three(x[0]) + 3.0L) / 6;
}

static int hardsigmoid_exact(mpfr_ptr y, const double *x) {
    mpfr_set_d(y, within_three(x[0]), MPFR_RNDN);
    mpfr_add_ui(y, y, 3, MPFR_RNDN);
    return mpfr_div_ui(y, y, 6, MPFR_RNDN);
}

static double hardswish(const double *x) {
    return gated(x[0], hardsigmoid(x));
}

static long double hardswish_wide(const double *x) {
    return gated_wide(x[0], hardsigmoid_wide(x));
}

/* Dividing last keeps a result that is exactly a tie exact. */
static int hardswish_exact(mpfr_ptr y, const double *x) {
    mpfr_set_d(y, within_three(x[0]), MPFR_RNDN);
    mpfr_add_ui(y, y, 3, MPFR_RNDN);
    gated_exact(y, x[0]);
    return mpfr_div_ui(y, y, 6, MPFR_RNDN);
}

/* Where e^x, e^2x or x^3 overflows, and where the gates saturate. */
#define GATE_POINTS                                                                                \
    KV_POINTS(5.5, 11.09, 17, 20, 37, 41, 44.4, 88.73, 90, 104, 355, 709.8, 712, 745, 0x1p43)

static const char nan_at_minus_infinity[] = "NaN at -inf";

const kv_op kv_activation_ops[] = {
    {.name = "relu",
     .aliases = "TRELU",
     .meaning = "max(x, 0); NaN stays NaN",
     .dtypes = KV_NUMBERS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.unary.narrow = relu,
                                            .integer = relu_integer,
                                            .uint64 = relu_uint64,
                                            .lookalikes = "abs"}},
    {.name = "leaky_relu",
     .aliases = "leakyrelu lrelu",
     .meaning = "x if positive, else x * negative_slope",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .params = {{"negative_slope", "slope", KV_PARAM_REAL, 0.01, "The slope below zero",
                 KV_POINTS(0.2, 2.5, -0.5)}},
     .elementwise =
         &(const kv_elementwise){.general = {leaky_relu, leaky_relu_wide, leaky_relu_exact},
                                 .ulp = 2,
                                 .lookalikes = "relu"}},
    {.name = "sigmoid",
     .aliases = "expit logistic",
     .meaning = "1 / (1 + e^-x)",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise = &(const kv_elementwise){.general = {sigmoid, sigmoid_wide, sigmoid_exact},
                                            .fast_error = kv_fast_sigmoid_error,
                                            .ulp = 8,
                                            .floor_normals = 1,
                                            .hard_points = GATE_POINTS,
                                            .lookalikes = "hardsigmoid tanh"}},
    {.name = "silu",
     .aliases = "swish",
     .meaning = "x * sigmoid(x)",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .alternatives_note = nan_at_minus_infinity,
     .elementwise = &(const kv_elementwise){.general = {silu, silu_wide, silu_exact},
                                            .accepts = gated_accepts,
                                            .fast_error = kv_fast_silu_error,
                                            .ulp = 8,
                                            .floor_normals = 256,
                                            .hard_points = GATE_POINTS,
                                            .lookalikes = "sigmoid hardswish gelu"}},
    {.name = "gelu",
     .aliases = "gelu_erf",
     .meaning = "x * (1 + erf(x / sqrt(2))) / 2",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .alternatives_note = nan_at_minus_infinity,
     .elementwise = &(const kv_elementwise){.general = {gelu, gelu_wide, gelu_exact},
                                            .accepts = gated_accepts,
                                            .ulp = 16,
                                            .floor_epsilons = 16,
                                            .typical = {{-6, 6}},
                                            .hard_points = GATE_POINTS,
                                            .lookalikes = "gelu_tanh silu"}},
    {.name = "gelu_tanh",
     .aliases = "gelu_new gelu_pytorch_tanh",
     .meaning = "x * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3))) / 2",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .alternatives_note = nan_at_minus_infinity,
     .elementwise = &(const kv_elementwise){.general = {gelu_tanh, gelu_tanh_wide, gelu_tanh_exact},
                                            .accepts = gated_accepts,
                                            .fast_error = kv_fast_gelu_tanh_error,
                                            .ulp = 16,
                                            .floor_epsilons = 16,
                                            .typical = {{-6, 6}},
                                            .hard_points = GATE_POINTS,
                                            .lookalikes = "gelu silu"}},
    {.name = "elu",
     .meaning = "x if positive, else alpha * (e^x - 1)",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .params = {{"alpha", NULL, KV_PARAM_REAL, 1, "The scale below zero",
                 KV_POINTS(0.5, 1.6732632, 3)}},
     .elementwise = &(const kv_elementwise){.general = {elu, elu_wide, elu_exact},
                                            .ulp = 8,
                                            .floor_normals = 1,
                                            .hard_points = GATE_POINTS,
                                            .lookalikes = "relu expm1"}},
    {.name = "softplus",
     .meaning = "ln(1 + e^(beta x)) / beta, or x where beta x > threshold",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .params = {{"beta", NULL, KV_PARAM_REAL, 1, "The sharpness", KV_POINTS(2, 0.5, 1)},
                {"threshold", NULL, KV_PARAM_REAL, 20, "Where it turns linear",
                 KV_POINTS(20, 3, 5)}},
     .check_params = check_softplus,
     .elementwise = &(const kv_elementwise){.general = {softplus, softplus_wide, softplus_exact},
                                            .fast_error = kv_fast_softplus_error,
                                            .ulp = 8,
                                            .floor_epsilons = 1.0 / 16,
                                            .hard_points = GATE_POINTS,
                                            .lookalikes = "relu"}},
    {.name = "mish",
     .meaning = "x * tanh(ln(1 + e^x))",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .alternatives_note = nan_at_minus_infinity,
     .elementwise = &(const kv_elementwise){.general = {mish, mish_wide, mish_exact},
                                            .accepts = gated_accepts,
                                            .fast_error = kv_fast_mish_error,
                                            .ulp = 16,
                                            .floor_normals = 256,
                                            .hard_points = GATE_POINTS,
                                            .lookalikes = "silu gelu"}},
    {.name = "hardsigmoid",
     .aliases = "hard_sigmoid",
     .meaning = "clamp(x + 3, 0, 6) / 6",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .elementwise =
         &(const kv_elementwise){.general = {hardsigmoid, hardsigmoid_wide, hardsigmoid_exact},
                                 .ulp = 4,
                                 .floor_epsilons = 1,
                                 .typical = {{-5, 5}},
                                 .lookalikes = "sigmoid"}},
    {.name = "hardswish",
     .aliases = "hard_swish",
     .meaning = "x * hardsigmoid(x)",
     .dtypes = KV_FLOATS,
     .signature = &kv_unary,
     .alternatives_note = nan_at_minus_infinity,
     .elementwise = &(const kv_elementwise){.general = {hardswish, hardswish_wide, hardswish_exact},
                                            .accepts = gated_accepts,
                                            .ulp = 4,
                                            .floor_epsilons = 2,
                                            .typical = {{-5, 5}},
                                            .lookalikes = "silu hardsigmoid"}},
    {0},
};
