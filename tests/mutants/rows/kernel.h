/* One plain implementation of the row ops, which a variant makes sound in some order, or faulty.
 * It works in doubles and rounds after each step, which is the same as working in float32. */
#pragma once

#include "kernels/tensor/convert.h"
#include "kernels/tensor/view.h"

typedef enum { SEQUENTIAL, REVERSED, INTERLEAVED, BLOCKED, PAIRWISE } order;

typedef enum {
    SOUND,
    DROPS_LAST,
    DROPS_FIRST,
    DROPS_TAIL,
    DROPS_ONE_IN_LONG_ROWS,
    COUNTS_TWICE,
    SHORT_LENGTH,
    BFLOAT16_ACCUMULATOR,
    FLOAT16_ACCUMULATOR,
    FLOAT32_ACCUMULATOR,
    INT32_ACCUMULATOR,
    INTEGERS_THROUGH_FLOAT,
    TRUNCATES,
    FLUSHES_SUBNORMALS,
    PADDED_DIVISOR,
    EXCLUSIVE_SCAN,
    LOSES_CARRY,
    MAX_FROM_ZERO,
    MAX_FROM_LOWEST,
    LAST_TIE,
    SKIPS_NAN,
    ONE_PASS_VARIANCE,
    IGNORES_CORRECTION,
    SAMPLE_VARIANCE,
    NO_MAX_SUBTRACTED,
    LOG_OF_SOFTMAX,
    NO_RESCALE,
    NAN_AFTER_MASK,
    EPS_OUTSIDE_ROOT,
    IGNORES_EPS,
    IGNORES_WEIGHT,
    IGNORES_BIAS,
    ROUGH_RSQRT,
    TF32,
    SKIPS_ZEROS,
    IGNORES_BROADCAST,
    IGNORES_AXIS,
    IGNORES_INPUT_STRIDES,
    IGNORES_OUTPUT_STRIDES,
    READS_OUTPUT,
    DROPS_LAST_ROWS
} fault;

typedef struct {
    const char *name;
    fault fault;
    order order;
    bool online; /* Welford's method, online softmax, and a norm's scale and shift */
    bool fused;
    bool approximate; /* with a GPU's fast instructions */
} variant;

typedef struct {
    const variant *is;
    const keval_call *call;
    kv_dtype dtype;
    kv_dtype working, accumulator;
} kernel;

/* NULL if unknown. */
const variant *find_variant(const char *name);

/* Gives a KEVAL_ code. */
int run_variant(const variant *is, const keval_call *call);

bool is_op(const kernel *self, const char *name);
double param(const kernel *self, const char *name);
kv_view view_of(const DLTensor *tensor);

/* So that each row along `axis` is a run of indices. */
void move_axis_last(kv_layout *layout, int axis);

/* Rounds to the working type. */
double step(const kernel *self, double value);

/* The sum of a[i] * b[i], or of a[i] if `b` is NULL. */
double accumulate(const kernel *self, const double *a, const double *b, int64_t count)
    __attribute__((nonnull(2)));

/* Each replaces a row by its results. `scratch` is as long. */
void compute_reals(const kernel *self, double *row, double *scratch, int64_t count);
void compute_integers(const kernel *self, int64_t *row, int64_t count);
