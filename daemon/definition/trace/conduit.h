/* A chain of nodes that only move an input's elements, as a pool's padding does. A gradient goes
 * back along it unchanged, so the kernel's gradient of the input shows what entered at its end. */
#pragma once

#include "daemon/definition/trace/build.h"

enum { KV_LONGEST_CONDUIT = 8 };

typedef struct {
    int input; /* its node */
    int length;
    struct {
        int node, arg;
    } links[KV_LONGEST_CONDUIT]; /* from the end towards the input */
} kv_conduit;

/* `uses` has how many gradients reach each node. False unless such a chain ends at that node, and
 * no other gradient joins it. */
bool kv_conduit_find(kv_conduit *conduit, const kv_graph *graph, const int *uses, int end);

/* What the view `end` would hold if the input were `other`, which is a whole node of its shape.
 * Elements that come from elsewhere are NaN. */
kv_term kv_conduit_carry(kv_tracer *tracer, const kv_conduit *conduit, kv_term other, kv_term end);
