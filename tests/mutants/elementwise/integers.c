/* The integer ops in 64 bits. Storing the result wraps it to the dtype. */
#include "tests/mutants/elementwise/sound.h"

#include "kernels/tensor/bits.h"

static int64_t wrapped_product(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static int64_t truncated_rest(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

static bool rounds_up(int64_t a, int64_t b) {
    return truncated_rest(a, b) != 0 && (a < 0) != (b < 0);
}

static int64_t floored_quotient(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? wrapped_product(a, b) : a / b - rounds_up(a, b);
}

static int64_t power(int64_t base, int64_t exponent) {
    if (exponent < 0)
        return base == -1 ? (exponent % 2 ? -1 : 1) : base == 1;
    if (exponent == 0)
        return 1;
    int64_t even = power(wrapped_product(base, base), exponent / 2);
    return exponent % 2 ? wrapped_product(even, base) : even;
}

static int64_t limit(const sound_task *task, int param) {
    const kv_dtype_traits *dtype = &kv_dtypes[task->dtype];
    return kv_min(kv_max(task->params[param].integer, dtype->min), dtype->max);
}

// clang-format off
int64_t sound_integer(const sound_task *task, int64_t a, int64_t b, int64_t c) {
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
    case OP_relu: return kv_max(a, 0);
    case OP_add: return (int64_t)((uint64_t)a + (uint64_t)b);
    case OP_sub: return (int64_t)((uint64_t)a - (uint64_t)b);
    case OP_mul: return wrapped_product(a, b);
    case OP_maximum: return kv_max(a, b);
    case OP_minimum: return kv_min(a, b);
    case OP_clamp: return kv_min(kv_max(a, limit(task, 0)), limit(task, 1));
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
