/* Sums of products over labelled axes: what matmul, einsum and the convolutions come to. */
#pragma once

#include "daemon/definition/trace/build.h"

/* A tensor whose axes each have a label, a byte other than 0. Two axes of one label are a diagonal.
 */
typedef struct {
    kv_term term;
    char labels[KV_MAX_VIEW_RANK + 1];
} kv_labelled;

/* Multiplies the two, and sums over each label that isn't among `kept`. A kernel may add the sums
 * to `joined` others of their kind without rounding. */
kv_labelled kv_contract(kv_tracer *tracer, kv_labelled a, kv_labelled b, const char *kept,
                        double joined);

/* The axes in the order of `labels`, with any others summed. */
kv_term kv_arrange_labels(kv_tracer *tracer, kv_labelled x, const char *labels);
