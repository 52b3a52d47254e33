/* A graph's outputs for some inputs, and the limits that follow from the graph. */
#pragma once

#include "daemon/definition/evaluate/spread.h"

typedef struct {
    double *memory;
    int output_count;
    kv_derived outputs[KV_MAX_OUTPUTS];
} kv_evaluation;

/* The most that an evaluation with limits takes, while the outputs of another are kept. */
uint64_t kv_evaluation_bytes(const kv_graph *graph, const kv_spec *spec);

/* Without a `precision` there are only values. Where the operands have the kernel's outputs, ties
 * between positions go the way that they went there. False if cancelled or out of memory. Free the
 * evaluation either way. */
bool kv_evaluate(kv_evaluation *evaluation, const kv_graph *graph, const kv_operands *operands,
                 const kv_precision *precision, kv_executor *executor);

void kv_evaluation_free(kv_evaluation *evaluation);
