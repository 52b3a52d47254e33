/* Runs a definition's steps on one case's shapes, into a graph. */
#pragma once

#include "daemon/definition/graph/graph.h"
#include "daemon/definition/trace/change.h"

/* The spec's inputs have their shapes and dtypes. An output that has a dtype is cast to it.
 * `change` may be NULL. On failure there is nothing to free. */
bool kv_trace(kv_graph *graph, const kv_spec *spec, const kv_change *change, kv_error *error);

/* The ends of input k's range, for the spec's shapes. */
bool kv_trace_range(const kv_spec *spec, int k, double *range, kv_error *error);
