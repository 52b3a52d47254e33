/* What each kind of node does in a pass. Each is false if it was cancelled. */
#pragma once

#include "daemon/definition/evaluate/pass.h"

/* Near a jump, a draw takes each side in turn as far as this many of its own errors reach. */
enum { KV_JUMP_REACH = 24 };

bool kv_run_map(const kv_work *work);
bool kv_run_take(const kv_work *work);
bool kv_run_fold(const kv_work *work);
bool kv_run_product(const kv_work *work);
bool kv_run_rows(const kv_work *work);
bool kv_run_route(const kv_work *work);

/* What one thread needs for the node, beyond its cells. */
uint64_t kv_product_scratch_bytes(const kv_node *node);
uint64_t kv_rows_scratch_bytes(const kv_node *node);
uint64_t kv_route_scratch_bytes(const kv_node *node);
