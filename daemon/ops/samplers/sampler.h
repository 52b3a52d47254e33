/* A sampler's distribution, before any rounding. Parameters come in the op's order. */
#pragma once

#include "daemon/ops/op.h"

enum { KV_SAMPLER_PARAMS = 2, KV_MAX_MISTAKES = 3 };

/* An end is infinite where there is none. */
typedef struct {
    kv_number low, high;
    bool high_excluded;
} kv_support;

/* NaN where one doesn't exist. */
typedef struct {
    double mean, variance;
} kv_moments;

typedef struct {
    double least, lower_quartile, median, upper_quartile, most;
    kv_moments moments;
} kv_sample_summary;

/* A common misreading of one parameter. */
typedef struct {
    const char *as_if; /* completes "as if ..."; NULL past the last */
    int param;
    double (*value)(const kv_number *params);
} kv_mistake;

struct kv_sampler {
    bool discrete;

    /* The chance of a draw above x or, if not `upper`, at or below it. With `counts_from_low`, x is
     * the distance from the support's low end, as a double can't hold every int64. */
    double (*tail)(const kv_number *params, double x, bool upper);
    bool counts_from_low;

    kv_support (*support)(const kv_number *params);
    kv_moments (*moments)(const kv_number *params);

    /* Optional: how far a sound kernel may misplace a draw near x, given the `usual` distance. */
    double (*leeway)(const kv_number *params, kv_dtype dtype, double usual);

    /* For diagnosis: the parameters that a sample suggests, and the kind that reports them. */
    void (*estimate)(const kv_sample_summary *sample, double *params);
    const char *misfit_kind;
    kv_mistake mistakes[KV_MAX_MISTAKES];
};

extern const kv_sampler kv_exponential, kv_uniform, kv_normal, kv_log_normal, kv_cauchy;
extern const kv_sampler kv_bernoulli, kv_randint, kv_geometric;

/* Ends with a NULL name. */
extern const kv_op kv_sampler_ops[];
