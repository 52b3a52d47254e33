/* How an op hands its reference to the judge: fast estimates in blocks, and MPFR for close calls.
 */
#pragma once

#include "daemon/base/executor.h"
#include "daemon/model/pooled.h"
#include "daemon/ops/op.h"

#include <mpfr.h>

/* Enough bits that MPFR's own rounding never decides a verdict. */
enum { KV_EXACT_BITS = 256 };

enum {
    KV_CHUNK = 1 << 16,          /* elements in one chunk of work */
    KV_MOST_CHUNKS_AT_ONCE = 256 /* of a reference */
};

typedef struct kv_variation kv_variation;

/* A validated single case, with its tensors in memory. An output has no storage where there is no
 * kernel. */
typedef struct {
    const kv_spec *spec;
    union {
        kv_view tensors[KV_MAX_TENSORS], inputs[KV_MAX_TENSORS];
    };
    int output;                    /* the one whose reference is wanted */
    const void *golden;            /* an uploaded storage that replaces that reference, or NULL */
    void *prepared;                /* what the reference's `prepare` gave, or NULL */
    const kv_variation *variation; /* of a defined op, for a diagnosis; or NULL */
} kv_operands;

static inline const kv_tensor_spec *kv_wanted_output(const kv_operands *operands) {
    return &operands->spec->outputs[operands->output];
}

typedef struct kv_arguments kv_arguments;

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

    /* Each element's own inputs, where it has any. */
    const kv_arguments *arguments;

    /* For the pooled test, beside `high` and `bound`: how far sound kernels usually stray, or NULL.
     */
    const double *spread;
    kv_pooled_limits pool_limits;
} kv_reference_block;

typedef struct kv_reference_sink kv_reference_sink;
struct kv_reference_sink {
    /* False asks the op to stop early. A block may be empty, just to ask. */
    bool (*take)(kv_reference_sink *self, const kv_reference_block *block);
};

/* One element that missed its reference. */
typedef struct {
    int64_t index;
    const kv_number *inputs; /* or NULL */
    kv_number actual;
    bool is_strict; /* the job asked for the exact answer */
} kv_miss;

typedef struct kv_row kv_row;
typedef struct kv_row_output kv_row_output;
typedef struct kv_row_memo kv_row_memo;

/* What one output should be, and how closely. */
struct kv_reference {
    /* The default tolerance's ULP limit, which stands beside the blocks' `bound`. 0 is exact. Where
     * it depends on the op or the dtype, `set_limits` gives it instead. */
    double ulp;
    bool has_bound;
    void (*set_limits)(const kv_op *op, kv_dtype output, kv_limits *limits);

    /* Optional: work that serves all chunks and outputs. Without `release` it only saves time, and
     * goes to free. With it, nothing can be read until this has given more than NULL. */
    void *(*prepare)(const kv_operands *operands, kv_executor *executor);
    void (*release)(void *prepared);
    bool (*reads_outputs)(const void *prepared); /* so that it holds for one call's alone */

    /* Optional: memory that grows with the case. */
    uint64_t (*working_bytes)(const kv_spec *spec);

    /* It comes in independent chunks, of about a millisecond where rows allow, which cover each
     * element once. They depend on the spec alone. */
    int64_t (*count_chunks)(const kv_operands *operands);
    void (*read)(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink);

    /* Optional: the same chunk sooner, with bounds that may be too tight, so that only a pass is
     * sure. False, with nothing read, if it doesn't serve this case. */
    bool (*read_quickly)(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink);

    /* One float element, into a number from mpfr_init2. NULL where the blocks have no doubt. */
    void (*exact)(const kv_operands *operands, int64_t index, const kv_number *inputs,
                  mpfr_t result);

    /* Optional: whether a value that missed is another answer that sound libraries give. */
    bool (*accepts)(const kv_operands *operands, const kv_miss *miss);

    /* For a reference that is read row by row: a row's results, and the one at `position` (the
     * last, for a reduction) into a number of KV_UNROUNDED_BITS. */
    void (*screen_row)(kv_row *row, kv_row_output *output);
    void (*exact_in_row)(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result);
};

/* For a reference whose chunks are KV_CHUNK elements in order. */
int64_t kv_count_element_chunks(const kv_operands *operands);

/* As an integer dtype or bool stores them. */
void kv_wrap_integers(kv_dtype dtype, int64_t *integers, int64_t count);
