#include "daemon/definition/evaluate/fusion.h"

#include "daemon/base/memory.h"
#include "daemon/definition/graph/claims.h"

#include <stdlib.h>

enum {
    MOST_FUSED = 12,      /* maps behind one operand, each of which takes some stack */
    LARGE_INPUT = 1 << 17 /* elements. A smaller one stays in the cache, and is widened once. */
};

static bool is_plain_map(const kv_node *node) {
    return node->kind == KV_MAP_NODE && !kv_node_reads_outputs(node);
}

/* A step that jumps also looks at its operands' exact values in each draw. */
static bool can_ask_for_blocks(const kv_node *node) {
    if (node->kind == KV_ROWS_NODE)
        return !kv_node_reads_outputs(node) && kv_node_row_length(node) <= KV_LONGEST_FUSED_ROW;
    return is_plain_map(node) && !kv_node_jumps(node);
}

static bool is_whole(const kv_graph *graph, const kv_term *term) {
    return kv_strided_is_packed(&term->view) &&
           kv_strided_elements(&term->view) == kv_strided_elements(&graph->nodes[term->node].shape);
}

static void count_reads(const kv_graph *graph, kv_fusion *fusions) {
    for (int n = 0; n < graph->count; n++) {
        const kv_node *node = &graph->nodes[n];
        fusions[n] = (kv_fusion){.is_streamed = true, .donor = -1};
        for (int k = 0; node->is_live && k < node->arg_count; k++) {
            kv_fusion *arg = &fusions[node->args[k].node];
            arg->reads++;
            arg->reader = n;
            arg->is_streamed &= can_ask_for_blocks(node) && is_whole(graph, &node->args[k]);
        }
    }
    for (int j = 0; j < graph->output_count; j++)
        fusions[graph->outputs[j].node].is_output = true;
}

/* Widening a packed input for each of its readers costs less than reading it back as doubles. */
static bool is_worth_rereading(const kv_node *node, const kv_spec *spec) {
    return node->kind == KV_INPUT_NODE && kv_strided_elements(&node->shape) >= LARGE_INPUT &&
           kv_layout_is_packed(&spec->inputs[(int)node->number].layout);
}

static void choose_fused(const kv_graph *graph, const kv_spec *spec, kv_fusion *fusions) {
    int *sizes = kv_allocate((size_t)graph->count, sizeof *sizes);
    for (int n = 0; n < graph->count; n++) {
        const kv_node *node = &graph->nodes[n];
        kv_fusion *self = &fusions[n];
        int size = 1;
        for (int k = 0; k < node->arg_count; k++)
            size += sizes[node->args[k].node];
        bool may_fuse = self->is_streamed && !self->is_output;
        if (may_fuse && is_plain_map(node) && self->reads == 1 && size <= MOST_FUSED &&
            node->is_noisy == graph->nodes[self->reader].is_noisy)
            sizes[n] = size;
        self->is_fused = sizes[n] > 0 || (may_fuse && is_worth_rereading(node, spec));
        self->has_fused_draws = self->is_output && is_plain_map(node) && self->reads == 0;
    }
    free(sizes);
}

/* A fused reader is done with each block before the node that it serves writes any of it. */
static void find_donors(const kv_graph *graph, kv_fusion *fusions) {
    for (int n = 0; n < graph->count; n++) {
        const kv_fusion *self = &fusions[n];
        if (self->is_fused || self->reads != 1 || !self->is_streamed ||
            !fusions[self->reader].is_fused)
            continue;
        int heir = self->reader;
        while (fusions[heir].is_fused)
            heir = fusions[heir].reader;
        if (kv_strided_elements(&graph->nodes[heir].shape) ==
            kv_strided_elements(&graph->nodes[n].shape))
            fusions[heir].donor = n;
    }
}

kv_fusion *kv_fusions_of(const kv_graph *graph, const kv_spec *spec) {
    kv_fusion *fusions = kv_allocate((size_t)graph->count, sizeof *fusions);
    count_reads(graph, fusions);
    choose_fused(graph, spec, fusions);
    find_donors(graph, fusions);
    return fusions;
}
