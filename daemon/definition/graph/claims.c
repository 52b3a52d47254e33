#include "daemon/definition/graph/claims.h"

#include "daemon/base/memory.h"
#include "daemon/definition/graph/codes.h"

#include <stdlib.h>
#include <string.h>

static void copy(const kv_map_block *block) {
    memmove(block->y, block->x[0], (size_t)block->count * sizeof *block->y);
}

const kv_map kv_claim_map = {"claim", KV_STEPS, .compute = copy};
const kv_map kv_answer_map = {"answer", KV_STEPS, .compute = copy};

static bool gives_positions(const kv_node *node) {
    return node->kind == KV_ROWS_NODE && node->row_function == KV_ROW_GREATEST_AT;
}

bool kv_node_reads_outputs(const kv_node *node) {
    return gives_positions(node) || node->function.map == &kv_claim_map;
}

static bool is_shown(const kv_graph *graph, const kv_node *claim) {
    for (int j = 0; j < graph->output_count; j++) {
        const kv_term *shown = kv_graph_shown_by(graph, j);
        if (shown->node == claim->number &&
            kv_strided_elements(&shown->view) >= kv_strided_elements(&claim->shape))
            return true;
    }
    return false;
}

void kv_graph_settle_claims(kv_graph *graph) {
    bool *is_claimed = kv_allocate((size_t)graph->count, sizeof *is_claimed);
    for (int n = 0; n < graph->count; n++) {
        kv_node *node = &graph->nodes[n];
        bool has_noise = node->rounds || node->errs;
        is_claimed[n] = node->function.map == &kv_claim_map && is_shown(graph, node);
        for (int k = 0; k < node->arg_count; k++) {
            is_claimed[n] |= is_claimed[node->args[k].node];
            has_noise |= graph->nodes[node->args[k].node].is_noisy;
        }
        bool is_settled = node->function.map == &kv_rounding_map && is_claimed[node->args[1].node];
        node->is_noisy &= has_noise && !is_settled;
    }
    free(is_claimed);
}
