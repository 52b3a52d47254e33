/* Sound elementwise kernels on glibc's libm, which the mutants then spoil. They share only the
 * tensor layer with the daemon. */
#pragma once

#include "kernels/tensor/view.h"

// clang-format off
#define SOUND_OPS(X) \
    X(remainder) X(fmod) X(floor_divide) X(true_divide) X(heaviside) X(pow) X(pow_scalar) X(abs) \
    X(neg) X(sign) X(square) X(relu) X(add) X(sub) X(mul) X(maximum) X(minimum) X(clamp) X(ceil) \
    X(floor) X(round) X(trunc) X(reciprocal) X(sqrt) X(rsqrt) X(exp) X(exp2) X(expm1) X(log) \
    X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) \
    X(tanh) X(erf) X(erfc) X(atan2) X(copysign) X(sigmoid) X(silu) X(gelu) X(gelu_tanh) X(mish) \
    X(hardsigmoid) X(hardswish) X(leaky_relu) X(elu) X(softplus) X(eq) X(ne) X(lt) X(le) X(gt) \
    X(ge) X(where) X(bitwise_and) X(bitwise_or) X(bitwise_xor) X(bitwise_not) X(cast)
// clang-format on

#define SOUND_ENUMERATOR(name) OP_##name,
typedef enum { SOUND_OPS(SOUND_ENUMERATOR) OP_END } sound_op;

enum { SOUND_INPUTS = 3 };

/* A call, with its inputs broadcast to the output's shape. */
typedef struct {
    const keval_call *call;
    sound_op op;
    kv_dtype dtype;
    bool in_double; /* else float, as kernels for the narrower types are */
    keval_param params[2];
    int input_count;
    kv_view inputs[SOUND_INPUTS], output;
    int64_t count;
} sound_task;

/* False if the op isn't elementwise. */
bool sound_task_from(const keval_call *call, sound_task *task);

/* Floats are in the real members; integers and bools are in both. */
typedef struct {
    int64_t count;
    double reals[SOUND_INPUTS][KV_BLOCK], real_result[KV_BLOCK];
    int64_t integers[SOUND_INPUTS][KV_BLOCK], integer_result[KV_BLOCK];
} sound_block;

void sound_in_float(const sound_task *task, sound_block *block);
void sound_in_double(const sound_task *task, sound_block *block);
int64_t sound_integer(const sound_task *task, int64_t a, int64_t b, int64_t c);

/* One element just before it is stored: the result is `real` for a float output, else `integer`. */
typedef struct {
    const sound_task *task;
    int64_t index;
    double x, y;  /* the first two inputs */
    int64_t a, b; /* the same, if integers */
    double real;
    int64_t integer;
} sound_element;
typedef void sound_spoiler(sound_element *element);

/* Computes elements [first, end). `spoil` may be NULL. */
void sound_run_range(const sound_task *task, int64_t first, int64_t end, sound_spoiler *spoil);
void sound_run(const sound_task *task);
