/* An op: its signature, and the way to its references, inputs and tolerance. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/model/spec.h"
#include "daemon/ops/signature.h"

typedef struct {
    const double *values;
    int count;
} kv_points;
#define KV_POINTS(...)                                                                             \
    { (const double[]){__VA_ARGS__}, sizeof(double[]){__VA_ARGS__} / sizeof(double) }

typedef enum { KV_PARAM_REAL, KV_PARAM_INTEGER, KV_PARAM_BOOLEAN } kv_param_type;

typedef struct {
    const char *name;    /* NULL past the op's last */
    const char *aliases; /* separated by spaces, or NULL */
    kv_param_type type;
    double default_value;
    const char *meaning;

    /* What a plan tries besides the default. Setting N takes each param's Nth. */
    kv_points probes;

    /* Optional, up to a NULL: an integer is then one of these words, or its place among them. */
    const char *const *words;
} kv_param_info;

typedef struct kv_elementwise kv_elementwise;
typedef struct kv_row_inputs kv_row_inputs;
typedef struct kv_sampler kv_sampler;

struct kv_op {
    const char *name;    /* NULL ends a family's list */
    const char *aliases; /* separated by spaces, or NULL */
    const char *meaning;
    const kv_signature *signature;
    unsigned dtypes;
    kv_param_info params[KV_MAX_PARAMS];
    int usual_setting; /* of most probes, where the defaults would test little */

    /* Optional: these refuse params that make no sense, which are of the right type and not NaN;
     * and shapes that suit the signature but not the op. */
    bool (*check_params)(const kv_number *params, kv_dtype dtype, kv_error *error);
    bool (*check_shapes)(const kv_spec *spec, kv_error *error);

    bool signed_zero; /* a zero's sign counts under any tolerance */

    /* For the op table, where the default tolerance isn't plain numbers, and where sound libraries
     * differ. Either may be NULL. */
    const char *tolerance_note, *alternatives_note;

    /* Each output's, unless the signature has one for all. */
    const kv_reference *references[KV_MAX_OUTPUTS];

    /* How its inputs are made, or for a sampler its law; or a defined op's steps, up to a NULL. A
     * custom op without a definition has none of these. */
    const char *const *steps;
    const kv_elementwise *elementwise;
    const kv_row_inputs *rows;
    const kv_sampler *sampler;
    const kv_op *forward; /* of a backward pass, which has that op's steps */
    bool is_custom;       /* each job names it */
};

/* The op's name or, for a custom op, the job's "custom:NAME". */
const char *kv_spec_op_name(const kv_spec *spec);

/* By name or alias, in any letter case. */
bool kv_is_named(const char *name, const char *aliases, const char *wanted);

int kv_op_param_count(const kv_op *op);

/* -1 if unknown. */
int kv_op_param_index(const kv_op *op, const char *name);

/* For a param that has words. Takes `word` or, if that is NULL, `number`. The error has no pointer.
 */
bool kv_param_choose(const kv_param_info *param, const char *word, int64_t *number,
                     kv_error *error);

kv_dtype kv_op_default_dtype(const kv_op *op);

/* NULL for a sampler, an op that has steps, and where only an uploaded `expected` says what is
 * right. */
const kv_reference *kv_op_reference(const kv_op *op, int output);

/* Whether its second input is always a scalar. */
bool kv_op_takes_scalar(const kv_op *op);

/* Whether input k has the first output's axes, so that a kernel could write over it. */
bool kv_op_can_alias(const kv_op *op, int k);

/* These take a tensor's number in the spec's list. The dtype is the one given, or else the usual.
 */
const kv_tensor_info *kv_tensor_info_of(const kv_spec *spec, int t);
kv_dtype kv_tensor_dtype(const kv_spec *spec, int t);

/* Whether tensor t's dtype is anything but what its op and the job's dtype imply. */
bool kv_dtype_is_chosen(const kv_spec *spec, int t);

/* Gives the next tensor of the list its shape. */
void kv_spec_add_shape(kv_spec *spec, kv_shape shape);
