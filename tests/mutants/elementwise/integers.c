/* The integer ops in 128 bits, which hold every dtype. Storing the result wraps it. */
#include "tests/mutants/elementwise/sound.h"

typedef __int128 whole;

static whole value_of(const sound_task *task, int64_t widened) {
    return task->dtype == KV_UINT64 ? (whole)(uint64_t)widened : widened;
}

static whole larger(whole a, whole b) {
    return a > b ? a : b;
}

static whole smaller(whole a, whole b) {
    return a < b ? a : b;
}

static whole wrapped_product(whole a, whole b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static whole truncated_rest(whole a, whole b) {
    return b == 0 ? 0 : a % b;
}

static bool rounds_up(whole a, whole b) {
    return truncated_rest(a, b) != 0 && (a < 0) != (b < 0);
}

static whole floored_quotient(whole a, whole b) {
    return b == 0 ? 0 : a / b - rounds_up(a, b);
}

static whole power(whole base, whole exponent) {
    if (exponent < 0)
        return base == -1 ? (exponent % 2 ? -1 : 1) : base == 1;
    if (exponent == 0)
        return 1;
    whole even = power(wrapped_product(base, base), exponent / 2);
    return exponent % 2 ? wrapped_product(even, base) : even;
}

static whole limit(const sound_task *task, int k) {
    keval_param param = task->params[k];
    whole bound = param.value < 0 ? param.integer : value_of(task, param.integer);
    return smaller(larger(bound, kv_dtypes[task->dtype].min), kv_integer_top(task->dtype));
}

// clang-format off
static whole compute(const sound_task *task, whole a, whole b, whole c) {
    switch (task->op) {
    case OP_remainder: return truncated_rest(a, b) + (rounds_up(a, b) ? b : 0);
    case OP_fmod: return truncated_rest(a, b);
    case OP_floor_divide: return floored_quotient(a, b);
    case OP_heaviside: return a == 0 ? b : a > 0;
    case OP_pow: case OP_pow_scalar: return power(a, b);
    case OP_abs: return wrapped_product(a, a < 0 ? -1 : 1);
    case OP_neg: return wrapped_product(a, -1);
    case OP_sign: return (a > 0) - (a < 0);
    case OP_square: return wrapped_product(a, a);
    case OP_relu: return larger(a, 0);
    case OP_add: return a + b;
    case OP_sub: return a - b;
    case OP_mul: return wrapped_product(a, b);
    case OP_maximum: return larger(a, b);
    case OP_minimum: return smaller(a, b);
    case OP_clamp: return smaller(larger(a, limit(task, 0)), limit(task, 1));
    case OP_eq: return a == b;
    case OP_ne: return a != b;
    case OP_lt: return a < b;
    case OP_le: return a <= b;
    case OP_gt: return a > b;
    case OP_ge: return a >= b;
    case OP_where: return a ? b : c;
    case OP_bitwise_and: return a & b;
    case OP_bitwise_or: return a | b;
    case OP_bitwise_xor: return a ^ b;
    case OP_bitwise_not: return task->dtype == KV_BOOL ? !a : ~a;
    default: return task->output.dtype == KV_BOOL ? a != 0 : a; /* cast */
    }
}
// clang-format on

int64_t sound_integer(const sound_task *task, int64_t a, int64_t b, int64_t c) {
    return (int64_t)compute(task, value_of(task, a), value_of(task, b), c);
}
