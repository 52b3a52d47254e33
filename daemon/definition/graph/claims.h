/* Where a rule leaves a kernel a choice, as at a tie, the steps read the choice that it made. A
 * claim is what the kernel wrote, and its answer is the node that says what it should have written.
 */
#pragma once

#include "daemon/definition/graph/graph.h"

/* A claim node's `number` is its answer's node. It is NaN unless an output shows that answer. */
extern const kv_map kv_claim_map, kv_answer_map;

/* Whether evaluating the node reads the kernel's outputs. */
bool kv_node_reads_outputs(const kv_node *node);

/* Once the outputs are known. A rounding that can read the kernel's choice leaves no doubt, so what
 * follows it is judged exactly. */
void kv_graph_settle_claims(kv_graph *graph);
