#include "daemon/definition/trace/conduit.h"

#include "daemon/base/text.h"

#include <math.h>

/* As opposed to a condition or an index, which only steers them. */
static bool holds_elements(const kv_node *node, int k) {
    if (node->kind == KV_TAKE_NODE || node->kind == KV_FOLD_NODE)
        return k < (node->kind == KV_TAKE_NODE ? 1 : 2);
    return node->arg_count == 1 || k > 0;
}

static bool only_moves(const kv_node *node) {
    if (node->kind == KV_MAP_NODE)
        return !node->is_redirected && kv_words_contain("cast neg where", node->function.op->name);
    return node->kind == KV_TAKE_NODE || (node->kind == KV_FOLD_NODE && !node->adds);
}

/* The one arg that the node passes a gradient to, or -1. */
static int find_source(const kv_node *node, const int *uses) {
    int source = -1, count = 0;
    for (int k = 0; k < node->arg_count; k++)
        if (uses[node->args[k].node] > 0) {
            source = k;
            count++;
        }
    return count == 1 && holds_elements(node, source) ? source : -1;
}

bool kv_conduit_find(kv_conduit *conduit, const kv_graph *graph, const int *uses, int end) {
    conduit->length = 0;
    for (int n = end; uses[n] == 1 && !graph->nodes[n].is_noisy;) {
        const kv_node *node = &graph->nodes[n];
        int source = only_moves(node) ? find_source(node, uses) : -1;
        conduit->input = n;
        if (source < 0 || conduit->length == KV_LONGEST_CONDUIT)
            return node->kind == KV_INPUT_NODE;
        conduit->links[conduit->length].node = n;
        conduit->links[conduit->length++].arg = source;
        n = node->args[source].node;
    }
    return false;
}

kv_term kv_conduit_carry(kv_tracer *tracer, const kv_conduit *conduit, kv_term other, kv_term end) {
    kv_term unknown = kv_constant(tracer, NAN, other.dtype);
    for (int i = conduit->length - 1; i >= 0; i--) {
        kv_node node = tracer->graph->nodes[conduit->links[i].node];
        for (int k = 0; k < node.arg_count; k++)
            if (k == conduit->links[i].arg)
                node.args[k].node = other.node;
            else if (holds_elements(&node, k))
                node.args[k] = kv_broadcast_to(tracer, unknown, &node.args[k].view);
        other = kv_add_node(tracer, node);
    }
    end.node = other.node;
    return end;
}
