/* Gathers results one by one into the blocks that the judge takes. */
#pragma once

#include "daemon/ops/rows/pair.h"
#include "daemon/ops/rows/traits.h"

struct kv_row_output {
    kv_reference_sink *sink;
    kv_dtype dtype;
    bool stopped; /* the judge wants no more */
    int64_t first, step, count;
    double high[KV_BLOCK], low[KV_BLOCK], doubt[KV_BLOCK], bound[KV_BLOCK];
    int64_t integers[KV_BLOCK];
};

/* A float result. */
typedef struct {
    kv_pair value;
    double doubt; /* of `value` */
    double error; /* what a sound kernel may make, before it rounds to the output's dtype */
} kv_estimate;

void kv_output_open(kv_row_output *output, const kv_spec *spec, kv_reference_sink *sink);
void kv_output_estimate(kv_row_output *output, int64_t index, kv_estimate estimate);

/* A result that involves no rounding, such as NaN. */
void kv_output_real(kv_row_output *output, int64_t index, double value);
void kv_output_integer(kv_row_output *output, int64_t index, int64_t value);

/* Hands over what it holds, even if that is nothing. False once the judge wants no more. */
bool kv_output_flush(kv_row_output *output);
