/* Runs a definition's steps on one case's shapes, into a graph. */
#pragma once

#include "daemon/definition/graph/graph.h"
#include "daemon/definition/syntax.h"

/* A single change to one expression, to see whether it explains a wrong output. */
typedef struct {
    int step, start, end; /* the expression, by its place in the text */
    enum {
        KV_LEAVE_OUT, /* the call gives its operand number `amount`, unchanged */
        KV_SCALE,     /* its value is multiplied by `amount` */
        KV_SHIFT,     /* `amount` is added to a comparison's right side, or a triangle's diagonal */
        KV_CALL_OTHER, /* it calls `other` instead */
        KV_DROP_A_TERM /* each of its sums lacks the last term */
    } kind;
    double amount;
    const char *other;
} kv_change;

static inline bool kv_change_is_at(const kv_change *change, const kv_expression *expression) {
    return change->start == expression->start && change->end == expression->end;
}

/* The spec's inputs have their shapes and dtypes. An output that has a dtype is cast to it.
 * `change` may be NULL. On failure there is nothing to free. */
bool kv_trace(kv_graph *graph, const kv_spec *spec, const kv_change *change, kv_error *error);

/* The ends of input k's range, for the spec's shapes. */
bool kv_trace_range(const kv_spec *spec, int k, double *range, kv_error *error);
