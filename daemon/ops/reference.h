/* How an op hands its reference to the judge: fast estimates in blocks, and MPFR for close calls.
 */
#pragma once

#include "daemon/ops/op.h"

#include <mpfr.h>

/* Enough bits that MPFR's own rounding never decides a verdict. */
enum { KV_EXACT_BITS = 256 };

/* A validated single case, and its inputs in memory in their own shapes. */
typedef struct {
    const kv_spec *spec;
    kv_view inputs[KV_MAX_INPUTS];
} kv_operands;

/* The reference for up to KV_BLOCK output elements, at row-major indices first + i * step. */
typedef struct {
    int64_t first, step, count;

    /* Float outputs. The exact result is high + low, give or take `doubt`. `high` is NaN or
     * infinite where the result is, or is beyond a double. NULL stands for zeros in the others. */
    const double *high, *low;
    const double *doubt;
    double relative_doubt; /* more doubt, as a share of |high| */
    bool rounds_right;     /* rounding `high` to the dtype always gives the expected value */

    /* The absolute error that the default tolerance allows besides its ULPs, or NULL. */
    const double *bound;

    /* Integer and bool outputs. */
    const int64_t *integers;

    /* Nonzero where the element isn't judged, or NULL. */
    const uint8_t *undefined;
} kv_reference_block;

typedef struct kv_reference_sink kv_reference_sink;
struct kv_reference_sink {
    /* False asks the op to stop early. A block may be empty, just to ask. */
    bool (*take)(kv_reference_sink *self, const kv_reference_block *block);
};

struct kv_row_op {
    /* Checks the inputs' shapes and the axis, and gives the output's shape. */
    bool (*output_shape)(const kv_spec *spec, kv_shape *shape, kv_error *error);

    /* Optional: input k's shape when one shape serves every input, such as a norm's weight. */
    kv_shape (*shared_shape)(const kv_shape *given, int k);

    /* How many elements are summed or compared for one result. */
    int64_t (*reduced_length)(const kv_spec *spec);

    /* The default tolerance's ULP limit, which stands beside the blocks' `bound`. 0 is exact. */
    double ulp;
    bool has_bound;

    /* The reference comes in independent chunks, of about a millisecond where rows allow, which
     * cover each output element once. They depend on the spec alone. */
    int64_t (*count_chunks)(const kv_spec *spec);
    void (*reference)(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink);

    /* One float output, into a number of KV_EXACT_BITS. */
    void (*exact)(const kv_operands *operands, int64_t index, mpfr_t result);

    /* Optional: whether a value that missed is another answer that sound libraries give. */
    bool (*accepts)(const kv_operands *operands, int64_t index, kv_number actual);

    /* Whatever else the op's inputs and probes need to know. */
    const struct kv_row_traits *traits;
};

/* The families of row ops and samplers. Each ends with a NULL name. */
extern const kv_op kv_reduction_ops[], kv_normalisation_ops[], kv_matrix_ops[], kv_sampler_ops[];
