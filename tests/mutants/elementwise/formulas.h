/* Each floating-point op by libm or its usual formula, in the type `real`. Included once for float
 * and once for double, with FORMULAS as the function's name. */
#include "tests/mutants/elementwise/sound.h"

#include <tgmath.h>

static real floored_remainder(real a, real b) {
    real rest = fmod(a, b);
    return rest == 0 ? copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Python's method. Float's own digits would not do once the quotient passes 2^22. */
static real floored_quotient(double a, double b) {
    if (b == 0 || isinf(a))
        return (real)floor(a / b);
    double rest = fmod(a, b), quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    return (real)(quotient == 0 ? copysign(0.0, a / b) : nearbyint(quotient));
}

static real larger(real a, real b) {
    return isnan(a) || a > b ? a : b;
}

static real smaller(real a, real b) {
    return isnan(a) || a < b ? a : b;
}

static real hard_sigmoid(real x) {
    return smaller(larger(x + 3, 0), 6) / 6;
}

static real tanh_gelu(real x) {
    real inner = (real)(M_2_SQRTPI * M_SQRT1_2) * (x + (real)0.044715 * x * x * x);
    return x / 2 * (1 + tanh(inner));
}

/* One line for each op, as a table would have. */
// clang-format off
static real formula(sound_op op, real x, real y, real z, real p, real q) {
    switch (op) {
    case OP_remainder: return floored_remainder(x, y);
    case OP_fmod: return fmod(x, y);
    case OP_floor_divide: return floored_quotient(x, y);
    case OP_true_divide: return x / y;
    case OP_heaviside: return isnan(x) && p != 0 ? x : x == 0 ? y : (real)(x > 0);
    case OP_pow: case OP_pow_scalar: return pow(x, y);
    case OP_abs: return fabs(x);
    case OP_neg: return -x;
    case OP_sign: return isnan(x) ? x : (real)((x > 0) - (x < 0));
    case OP_square: return x * x;
    case OP_relu: return larger(x, 0);
    case OP_add: return x + y;
    case OP_sub: return x - y;
    case OP_mul: return x * y;
    case OP_maximum: return larger(x, y);
    case OP_minimum: return smaller(x, y);
    case OP_clamp: return smaller(larger(x, p), q);
    case OP_ceil: return ceil(x);
    case OP_floor: return floor(x);
    case OP_round: return nearbyint(x);
    case OP_trunc: return trunc(x);
    case OP_reciprocal: return 1 / x;
    case OP_sqrt: return sqrt(x);
    case OP_rsqrt: return 1 / sqrt(x);
    case OP_exp: return exp(x);
    case OP_exp2: return exp2(x);
    case OP_expm1: return expm1(x);
    case OP_log: return log(x);
    case OP_log2: return log2(x);
    case OP_log10: return log10(x);
    case OP_log1p: return log1p(x);
    case OP_sin: return sin(x);
    case OP_cos: return cos(x);
    case OP_tan: return tan(x);
    case OP_asin: return asin(x);
    case OP_acos: return acos(x);
    case OP_atan: return atan(x);
    case OP_sinh: return sinh(x);
    case OP_cosh: return cosh(x);
    case OP_tanh: return tanh(x);
    case OP_erf: return erf(x);
    case OP_erfc: return erfc(x);
    case OP_atan2: return atan2(x, y);
    case OP_copysign: return copysign(x, y);
    case OP_sigmoid: return 1 / (1 + exp(-x));
    case OP_silu: return x / (1 + exp(-x));
    case OP_gelu: return x / 2 * (1 + erf(x * (real)M_SQRT1_2));
    case OP_gelu_tanh: return tanh_gelu(x);
    case OP_mish: return x * tanh(log1p(exp(x)));
    case OP_hardsigmoid: return hard_sigmoid(x);
    case OP_hardswish: return x * hard_sigmoid(x);
    case OP_leaky_relu: return x > 0 ? x : x * p;
    case OP_elu: return x > 0 ? x : p * expm1(x);
    case OP_softplus: return x * p > q ? x : log1p(exp(x * p)) / p;
    case OP_eq: return x == y;
    case OP_ne: return x != y;
    case OP_lt: return x < y;
    case OP_le: return x <= y;
    case OP_gt: return x > y;
    case OP_ge: return x >= y;
    case OP_where: return x != 0 ? y : z;
    default: return x; /* cast */
    }
}
// clang-format on

void FORMULAS(const sound_task *task, sound_block *block) {
    real p = (real)task->params[0].value, q = (real)task->params[1].value;
    for (int64_t i = 0; i < block->count; i++)
        block->real_result[i] = formula(task->op, (real)block->reals[0][i],
                                        (real)block->reals[1][i], (real)block->reals[2][i], p, q);
}
