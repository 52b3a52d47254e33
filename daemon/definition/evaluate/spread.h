/* From an output's draws to its limits: on each element, and on all of them together. */
#pragma once

#include "daemon/definition/evaluate/pass.h"
#include "daemon/ops/reference.h"

enum { KV_MOST_DRAWS = 16 };

typedef struct {
    kv_dtype dtype;
    int64_t elements;
    const double *values;
    double *limits;  /* at first the radii. NULL if the output is exact, and then so are the rest */
    double *spreads; /* how far sound kernels usually stray; 0 where that isn't known */
    kv_pooled_limits pool;

    /* Each draw's errors at some of the elements, which show how much the elements err together. */
    int draws;
    int64_t sampled, stretch;
    double *samples;
} kv_derived;

uint64_t kv_derived_sample_bytes(int64_t elements);

/* These are false if cancelled. */
bool kv_derived_add_draw(kv_derived *output, const kv_work *draw);
bool kv_derived_finish(kv_derived *output, const kv_pass *pass);

void kv_derived_free(kv_derived *output);
