/* Where each node's cells lie in the one block of memory that an evaluation takes. Cells that no
 * later node needs give way to others. */
#pragma once

#include "daemon/definition/graph/graph.h"
#include "daemon/model/spec.h"

typedef enum { KV_VALUES, KV_RADII, KV_DRAWN, KV_SPREADS, KV_CELL_KINDS } kv_cell_kind;

typedef struct {
    int64_t (*offsets)[KV_CELL_KINDS]; /* by node, in doubles; -1 for none. Release with free. */
    int64_t total, kept;               /* the outputs' cells come first, and are kept */
} kv_memory_plan;

/* Without `with_limits`, there are only values. Only outputs have spreads, and a fused
 * node has no cells. */
kv_memory_plan kv_memory_plan_of(const kv_graph *graph, const kv_spec *spec, bool with_limits);
