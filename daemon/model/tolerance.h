/* What a job asks its output to meet, and the numbers that this comes to. */
#pragma once

#include "kernels/tensor/dtype.h"

typedef enum {
    KV_RULE_UNNAMED, /* the op's default, which any given limit replaces whole */
    KV_RULE_DEFAULT, /* named as a base, where a given limit replaces only its namesake */
    KV_RULE_EXACT,
    KV_RULE_TORCH,
    KV_RULE_FLAGGEMS,
    KV_RULE_OPENCL,
    KV_RULE_CANN,
    KV_RULE_PTO,
    KV_RULE_END
} kv_rule;
extern const char *const kv_rule_names[KV_RULE_END];

/* The arithmetic that a kernel may use. Each allows all that the one before does. */
typedef enum {
    KV_COMPUTE_IEEE,
    KV_COMPUTE_TF32, /* matmul's factors have 11 bits */
    KV_COMPUTE_FAST, /* a GPU's approximate float32 instructions, which flush subnormals */
    KV_COMPUTE_END
} kv_compute;
extern const char *const kv_compute_names[KV_COMPUTE_END];

typedef enum {
    KV_CHECK_COMPLETED,
    KV_CHECK_VALUES,
    KV_CHECK_SUPPORT, /* the sampler tests, from here to seeding, stand in place of values */
    KV_CHECK_KS,
    KV_CHECK_TAILS,
    KV_CHECK_INDEPENDENCE,
    KV_CHECK_SEEDING,
    KV_CHECK_BOUNDS,
    KV_CHECK_INPUTS_INTACT,
    KV_CHECK_REPEATABLE,
    KV_CHECK_END
} kv_check;
extern const char *const kv_check_names[KV_CHECK_END];

/* A set of checks: bit N stands for check N. */
enum { KV_SAMPLER_TESTS = (2 << KV_CHECK_SEEDING) - (1 << KV_CHECK_SUPPORT) };

typedef struct {
    bool given;
    double value;
} kv_optional;

/* As the user wrote it. All zeros is the op's default. */
typedef struct {
    kv_rule base;
    kv_optional ulp, atol, rtol, max_mismatch_ratio, max_bias;
    bool signed_zero, flush_subnormals;
    kv_compute compute;
    kv_optional alpha;
    unsigned tests; /* some of KV_SAMPLER_TESTS, or 0 for all */
} kv_tolerance;

/* Resolved for one op and dtype. A limit that isn't `given` doesn't apply. */
typedef struct {
    kv_rule rule;
    kv_optional ulp, atol, rtol, max_mismatch_ratio, max_bias;
    kv_optional max_relative, mean_relative; /* cann's r */
    kv_optional max_false_zeros;             /* pto's */
    bool derived_bound; /* the op's own bound from length and magnitudes applies */
    bool alternatives;  /* so do the other answers that sound libraries give */
    bool signed_zero;
    kv_compute compute;
    unsigned flushable;    /* the dtypes whose subnormals may count as zero */
    bool flush_subnormals; /* the output's is among them */
    kv_optional alpha;     /* samplers, which have only this and `tests` */
    unsigned tests;
} kv_limits;

kv_optional kv_given(double value);

/* The dtypes whose subnormals may count as zero, as a set. */
unsigned kv_tolerance_flushable(const kv_tolerance *tolerance);
