/* Which nodes need no memory. A fused node is worked out a block at a time as its reader asks, so a
 * chain of elementwise steps makes one pass over memory. */
#pragma once

#include "daemon/definition/graph/graph.h"
#include "daemon/model/spec.h"

enum { KV_LONGEST_FUSED_ROW = 8192 };

typedef struct {
    int reads, reader; /* how often live nodes read it, and the last that does */
    bool is_output;
    bool is_streamed; /* every read takes all of its elements in order, and could ask for them */
    bool is_fused;
    bool has_fused_draws; /* an output whose draws are worked out as they are measured */
    int donor; /* a node whose cells it may write over, since only it still needs them; or -1 */
} kv_fusion;

/* One for each node. Release with free. */
kv_fusion *kv_fusions_of(const kv_graph *graph, const kv_spec *spec);
