/* Tensors that end at a guard page, and calls of the built-in kernels on them. */
#pragma once

#include "kernels/builtin/builtin.h"
#include "kernels/tensor/view.h"

#include <criterion/criterion.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* Runs the statement that follows with `isa` as each instruction set that this processor has. */
#define FOR_EACH_ISA(isa)                                                                          \
    for (size_t isa##_index = 0; kv_builtin_isa_at(isa##_index); isa##_index++)                    \
        for (const kv_builtin_isa *(isa) = kv_builtin_isa_at(isa##_index); isa; (isa) = NULL)

enum { UNWRITTEN = 0xa5 };

typedef struct {
    const char *op;
    const kv_view *inputs[3]; /* up to a NULL */
    const kv_view *output;
    keval_param params[8]; /* up to a NULL name */
    uint64_t seed;
    const kv_view *later_outputs[2]; /* up to a NULL */
} kernel_call;

/* Every byte starts as UNWRITTEN. The memory lasts as long as the test's process. */
kv_view new_tensor(kv_dtype dtype, kv_layout layout);
kv_view new_packed(kv_dtype dtype, kv_shape shape);
kv_view new_vector(kv_dtype dtype, int64_t length);

/* Column-major, with a gap after each element, which check_gaps wants unwritten. */
kv_view new_scattered(kv_dtype dtype, kv_shape shape);
void check_gaps(const kv_view *view);

/* Of three axes, the last two of which are swapped in memory. */
kv_view new_transposed(kv_dtype dtype, kv_shape shape);

int64_t elements_of(const kv_view *view);
double get_real(const kv_view *view, int64_t index);
void set_real(const kv_view *view, int64_t index, double value);
void set_integer(const kv_view *view, int64_t index, int64_t value);

/* A fixed sequence, which starts anew in each test. */
uint64_t random_bits(void);
double random_between(double low, double high);
void fill_with_bits(const kv_view *view);
void fill_with_whole_numbers(const kv_view *view, int low, int high);

/* Runs the parts from last to first. False if the call is unsupported. */
bool try_kernel(const kv_builtin_isa *isa, kernel_call call);
void run_kernel(const kv_builtin_isa *isa, kernel_call call);

/* The element must be `exact`, rounded to the tensor's dtype. */
void check_value(const kv_view *out, int64_t index, double exact);

/* The element must be `expected`, as the tensor's dtype stores it: NaNs and signs of zero count. */
void check_number(const kv_view *out, int64_t index, kv_number expected);

/* The element must be within some of the dtype's epsilons of `exact`, at the size of `scale`. */
void check_near(const kv_view *out, int64_t index, double exact, double epsilons, double scale);

/* Equal, with zeros of one sign, or both NaN. */
bool same_value(double a, double b);
