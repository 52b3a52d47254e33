/* An op's tensors: their names, dtypes, domains and shapes. */
#pragma once

#include "kernels/tensor/dtype.h"

/* A tensor's dtype, given the job's. */
typedef enum {
    KV_SAME_DTYPE,
    KV_PROMOTED,    /* any that the op takes; the job's dtype is then their promotion */
    KV_WIDENED,     /* the job's, or float32 beside a 16-bit float */
    KV_STATISTIC,   /* what the job's dtype accumulates in, or the job's */
    KV_TOTAL,       /* as KV_WIDENED; integers give int64, int32 or their own */
    KV_QUOTIENT,    /* the job's, but float32 for integers */
    KV_FACTOR,      /* the job's, or the other 8-bit dtype of its kind */
    KV_PRODUCT,     /* as KV_WIDENED; 8-bit integers give int32, and 8-bit floats a wider float */
    KV_INDEX_DTYPE, /* int64 or int32 */
    KV_BOOL_DTYPE,
    KV_FIXED_DTYPE,
    KV_STEPS_DTYPE, /* any; by default, what a defined op's steps give */
    KV_ANY_DTYPE    /* a plan tries each in turn */
} kv_dtype_rule;

typedef struct {
    kv_dtype usual;
    unsigned offered;
} kv_dtype_choice;

/* The type that sound kernels accumulate in. */
kv_dtype kv_accumulator_of(kv_dtype dtype);

typedef enum { KV_REAL, KV_POSITIVE, KV_INDEX, KV_MASK, KV_DOMAIN_END } kv_domain;
extern const char *const kv_domain_names[KV_DOMAIN_END];

typedef struct {
    const char *name;

    /* Axes separated by spaces: a name, or a fixed extent. A name may be scaled, as in "d*2" or
     * "k*9/16". One that ends in "?" is left out of a tensor of too low a rank. A leading
     * "batch..." stands for any number of axes, which broadcast between the inputs. An axis that is
     * named after a param has that param's value. NULL for an output whose shape follows from the
     * op's steps. */
    const char *shape;

    kv_dtype_rule dtype;
    kv_domain domain;
    kv_dtype fixed; /* for KV_FIXED_DTYPE */

    /* Optional, for a defined op's input: its ends, as expressions in the axes and params, of which
     * an index stays below the second; and the mean and standard deviation of its everyday values.
     */
    const char *range[2];
    double normal[2];

    bool is_constant; /* a backward pass gives it no gradient */
} kv_tensor_info;

kv_dtype_choice kv_dtype_choice_of(const kv_tensor_info *tensor, kv_dtype job);

/* Those past the required ones are present when the job lists them. */
typedef struct {
    int required, count;
    const kv_tensor_info *at;
} kv_tensor_infos;
#define KV_TENSORS(required, ...)                                                                  \
    {                                                                                              \
        required, sizeof(kv_tensor_info[]){__VA_ARGS__} / sizeof(kv_tensor_info),                  \
            (const kv_tensor_info[]) {                                                             \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

typedef struct kv_reference kv_reference;

typedef struct {
    kv_tensor_infos inputs, outputs;

    /* The axis whose elements are combined, or NULL. If the op has the param `axis`, that says
     * where it stands among the batch axes. */
    const char *along;

    bool broadcasts; /* named axes do too */
    int usual_rank;  /* of the first tensor, in most of a plan's probes */

    const kv_reference *reference; /* optional: for every op of this signature */
} kv_signature;

extern const kv_signature kv_no_inputs;
