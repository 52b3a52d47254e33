/* Adds nodes to a trace's graph, and makes views of them. Any of these may fail the trace. */
#pragma once

#include "daemon/definition/trace/tracer.h"

/* Gives the whole node. Its `shape` needs only extents. */
kv_term kv_add_node(kv_tracer *tracer, kv_node node);

/* Refuses a shape that is negative, or past the limit on elements. */
void kv_check_extents(kv_tracer *tracer, const kv_strided *view);

kv_term kv_constant(kv_tracer *tracer, double number, kv_dtype dtype);
kv_term kv_ramp(kv_tracer *tracer, int64_t start, int64_t count);

/* A number becomes a constant. */
kv_term kv_as_tensor(kv_tracer *tracer, kv_value value);

/* The dtype that arithmetic on `dtype` gives, at this point of the trace. */
kv_dtype kv_working_dtype(const kv_tracer *tracer, kv_dtype dtype);

/* PyTorch's promotion of tensors and numbers. */
kv_dtype kv_common_dtype(kv_tracer *tracer, const kv_value *values, int count);

kv_term kv_cast(kv_tracer *tracer, kv_term term, kv_dtype dtype);
kv_term kv_copy_term(kv_tracer *tracer, kv_term term, kv_dtype dtype);
kv_term kv_packed(kv_tracer *tracer, kv_term term);

/* An elementwise op of the catalogue, on tensors or numbers. `params` may be NULL. */
kv_value kv_apply(kv_tracer *tracer, const kv_op *op, const kv_value *args, const double *params);

void kv_insert_axis(kv_tracer *tracer, kv_strided *view, int axis, int64_t extent, int64_t stride);
void kv_remove_axis(kv_strided *view, int axis);
void kv_move_axis(kv_strided *view, int from, int to);

/* Widens `shape` so that `other` broadcasts to it. */
void kv_broadcast_shapes(kv_tracer *tracer, kv_strided *shape, const kv_strided *other);
kv_term kv_broadcast_to(kv_tracer *tracer, kv_term term, const kv_strided *shape);
kv_term kv_reshape(kv_tracer *tracer, kv_term term, const kv_strided *shape);

/* `base`, with `source` put or added at `place`, which is a view of `base` packed. */
kv_term kv_fold(kv_tracer *tracer, kv_term base, kv_term source, kv_strided place, double terms);

/* `widths` has each axis's count before and after, and a negative one crops. */
kv_term kv_pad(kv_tracer *tracer, kv_term term, int64_t (*widths)[2], double value);
