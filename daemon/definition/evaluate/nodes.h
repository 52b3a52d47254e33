/* What each kind of node does in a pass. Each is false if it was cancelled. */
#pragma once

#include "daemon/definition/evaluate/pass.h"

/* Near a jump, a draw takes each side in turn as far as this many of its own errors reach. */
enum { KV_JUMP_REACH = 24 };

bool kv_run_blocks(const kv_work *work); /* an input or a map */
bool kv_run_take(const kv_work *work);
bool kv_run_fold(const kv_work *work);
bool kv_run_product(const kv_work *work);
bool kv_run_rows(const kv_work *work);
bool kv_run_route(const kv_work *work);

/* Completes a map's work. */
void kv_size_own_errors(kv_work *work);

/* Elements [first, first + count) of an input or a map, fused or not. */
void kv_compute_blocks(const kv_work *work, int64_t first, int64_t count, kv_cells into);

/* Those of arg k: in place where they lie side by side, else in `scratch`. */
typedef struct {
    const double *values, *radii;
} kv_operand;
kv_operand kv_read_arg(const kv_work *work, int k, int64_t first, int64_t count, kv_cells scratch);

/* Whether the node is a product whose draws may start from its exact values. */
bool kv_product_draws_on_values(const kv_graph *graph, const kv_node *node);

/* What one thread needs for the node, beyond its cells. */
uint64_t kv_product_scratch_bytes(const kv_node *node);
uint64_t kv_rows_scratch_bytes(const kv_node *node);
uint64_t kv_route_scratch_bytes(const kv_node *node);
