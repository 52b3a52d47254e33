/* The catalogue: each op's signature, and the way to its reference, inputs and tolerance. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/model/spec.h"

typedef enum {
    KV_ELEMENTWISE,
    KV_ROW_OP, /* reductions, scans, softmax, norms and matmul: outputs come from whole rows */
    KV_SAMPLER,
    KV_CUSTOM /* judged against an uploaded `expected` */
} kv_op_kind;

/* The output's dtype, given the inputs'. */
typedef enum {
    KV_GIVES_SAME,
    KV_GIVES_BOOL,
    KV_GIVES_INT64,
    KV_GIVES_FLOAT32_FOR_INTEGERS,
    KV_GIVES_INT64_FOR_INTEGERS,
    KV_GIVES_CHOSEN /* by output.dtype */
} kv_result_dtype;

typedef enum { KV_PARAM_REAL, KV_PARAM_INTEGER, KV_PARAM_BOOLEAN } kv_param_type;

typedef struct {
    const char *name;    /* NULL past the op's last */
    const char *aliases; /* separated by spaces, or NULL */
    kv_param_type type;
    double default_value;
    const char *meaning;
} kv_param_info;

typedef struct kv_elementwise kv_elementwise;
typedef struct kv_row_op kv_row_op;
typedef struct kv_sampler kv_sampler;

struct kv_op {
    const char *name;    /* NULL ends a family's list */
    const char *aliases; /* separated by spaces, or NULL */
    const char *meaning;
    kv_op_kind kind;
    unsigned dtypes;
    int input_count;
    int optional_inputs; /* beyond input_count, present when `shapes` or `inputs` lists them */
    kv_result_dtype gives;
    kv_param_info params[KV_MAX_PARAMS];

    /* Optional: refuses parameters that make no sense. They are of the right type, and not NaN. */
    bool (*check_params)(const kv_number *params, kv_dtype dtype, kv_error *error);

    /* For the op table, where the default tolerance isn't plain numbers, and where sound libraries
     * differ. Either may be NULL. */
    const char *tolerance_note, *alternatives_note;

    /* The one for its kind. */
    const kv_elementwise *elementwise;
    const kv_row_op *rows;
    const kv_sampler *sampler;
};

/* The catalogue in order, without the custom op. NULL past the last. */
const kv_op *kv_op_at(size_t index);

/* Takes any letter case and the spellings that frameworks use; any "custom:NAME" gives the custom
 * op. NULL if unknown. */
const kv_op *kv_op_find(const char *name);

/* The heading that it stands under, such as "activation". */
const char *kv_op_family(const kv_op *op);

/* The op's name or, for the custom op, the job's "custom:NAME". */
const char *kv_spec_op_name(const kv_spec *spec);

int kv_op_param_count(const kv_op *op);

/* By name or alias, in any letter case. -1 if unknown. */
int kv_op_param_index(const kv_op *op, const char *name);

kv_dtype kv_op_default_dtype(const kv_op *op);

/* For an op that lets the job choose, the default. */
kv_dtype kv_op_output_dtype(const kv_op *op, kv_dtype dtype);

/* What a tolerance comes to for an op and its output dtype. `reduced_length` is 1 if there is none.
 */
kv_limits kv_op_limits(const kv_op *op, kv_dtype output, const kv_tolerance *tolerance,
                       int64_t reduced_length);
