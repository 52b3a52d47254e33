/* Kernels made of a GPU's approximate instructions, each as far off as its manual allows. "gpu" is
 * sound under "compute":"fast", and the rest have a fault that it must not excuse. */
#include "tests/mutants/elementwise/mutants.h"

#include "kernels/tensor/convert.h"

#include <float.h>
#include <math.h>

static float flush(double value) {
    return fabs(value) < FLT_MIN ? copysignf(0, (float)value) : (float)value;
}

/* Off by nearly all the error, less one rounding, to a side that the value picks. */
static float miss(double exact, double error) {
    if (!isfinite(exact) || exact == 0)
        return (float)exact;
    double reach = fmax(0.999 * error - kv_ulp(KV_FLOAT32, fabs(exact) + error) / 2, 0);
    return flush(kv_double_bits(exact) * 0x9e3779b97f4a7c15U >> 63 ? exact + reach : exact - reach);
}

static float miss_by_ulps(double exact, double ulps) {
    return miss(exact, ulps * kv_ulp(KV_FLOAT32, exact));
}

static float ex2(double x) {
    return x == 0 ? 1 : fabsf(miss_by_ulps(exp2(x), 2.5));
}

static float lg2(double x) {
    return miss(log2(x), 0x1p-22 * fmax(fabs(log2(x)), 1));
}

static float divide(float a, float b) {
    return fabsf(b) > 0x1p126F ? a * copysignf(0, b) : miss_by_ulps((double)a / b, 2);
}

static float root(double x) {
    return miss(sqrt(x), 0x1p-23 * sqrt(x));
}

static float exponential(float x) {
    return ex2(x * (float)M_LOG2E);
}

static float hyperbolic_tangent(double x) {
    return fabs(x) > 10 ? (float)copysign(1, x) : miss(tanh(x), 0x1p-11 * fabs(tanh(x)));
}

/* The angle is rounded as a number of turns. */
static float wave(double (*function)(double), float x) {
    return miss(function(2 * M_PI * (float)(x / (2 * M_PI))), 0x1p-22);
}

/* Callers keep the special cases of pow away from lg2. */
static float power(float a, float b) {
    if (!(a > 0 && isfinite(a) && fabsf(b) < 1e6F))
        return flush(pow((double)a, b));
    return ex2(b * lg2(a));
}

static float tanh_gelu(float x) {
    return x / 2 * (1 + hyperbolic_tangent(0.7978845608F * (x + 0.044715F * x * x * x)));
}

// clang-format off
static float formula(const sound_element *e, float x, float y) {
    float p = (float)e->task->params[0].value, q = (float)e->task->params[1].value;
    switch (e->task->op) {
    case OP_mul: return x * y;
    case OP_true_divide: return divide(x, y);
    case OP_reciprocal: return divide(1, x);
    case OP_sqrt: return root(x);
    case OP_rsqrt: return divide(1, root(x));
    case OP_exp: return exponential(x);
    case OP_exp2: return ex2(x);
    case OP_log: return lg2(x) * (float)M_LN2;
    case OP_log2: return lg2(x);
    case OP_log10: return lg2(x) * (float)(M_LN2 / M_LN10);
    case OP_pow: case OP_pow_scalar: return power(x, y);
    case OP_sin: return wave(sin, x);
    case OP_cos: return wave(cos, x);
    case OP_tan: return divide(wave(sin, x), wave(cos, x));
    case OP_tanh: return hyperbolic_tangent(x);
    case OP_sigmoid: return divide(1, 1 + exponential(-x));
    case OP_silu: return x * divide(1, 1 + exponential(-x));
    case OP_softplus: return x * p > q ? x : divide(log1pf(exponential(x * p)), p);
    case OP_mish: return x * hyperbolic_tangent(log1pf(exponential(x)));
    case OP_gelu_tanh: return tanh_gelu(x);
    default: return (float)e->real;
    }
}
// clang-format on

static void gpu(sound_element *e) {
    e->real = flush(formula(e, flush(e->x), flush(e->y)));
}

static void gpu_through_half(sound_element *e) {
    gpu(e);
    if (fabs(e->real) > 0x1p-14 && fabs(e->real) < 0x1p15)
        e->real = kv_round_to(KV_FLOAT16, e->real);
}

static void gpu_short_constant(sound_element *e) {
    e->real = ex2(flush(e->x) * 1.4427F);
}

static void gpu_expm1_by_subtraction(sound_element *e) {
    e->real = exponential(flush(e->x)) - 1;
}

const mutant gpu_kernels[] = {{"gpu", .spoil = gpu},
                              {"gpu_through_half", .spoil = gpu_through_half},
                              {"gpu_short_constant", .spoil = gpu_short_constant},
                              {"gpu_expm1_by_subtraction", .spoil = gpu_expm1_by_subtraction},
                              {0}};
