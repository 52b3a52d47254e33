#include "daemon/definition/graph/graph.h"

#include "daemon/base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS_PER_ELEMENT = 32 }; /* of a matrix product, in the time of one elementwise step */

void kv_graph_free(kv_graph *graph) {
    free(graph->nodes);
    *graph = (kv_graph){0};
}

bool kv_dtype_holds(kv_dtype outer, kv_dtype inner) {
    const kv_dtype_traits *wide = &kv_dtypes[outer], *narrow = &kv_dtypes[inner];
    if (outer == inner || inner == KV_BOOL)
        return true;
    if (narrow->is_float)
        return wide->is_float && wide->precision >= narrow->precision &&
               wide->max_finite >= narrow->max_finite &&
               wide->min_subnormal <= narrow->min_subnormal;
    if (wide->is_float)
        return (int)narrow->size * 8 <= wide->precision;
    return outer != KV_BOOL && wide->size > narrow->size && wide->min <= narrow->min;
}

bool kv_node_selects(const kv_node *node) {
    if (node->kind == KV_ROWS_NODE)
        return node->row_function == KV_ROW_MAXIMUM || node->row_function == KV_ROW_GREATEST;
    return node->kind == KV_TAKE_NODE || (node->kind == KV_FOLD_NODE && !node->adds) ||
           (node->kind == KV_MAP_NODE && node->function.map->kind == KV_SELECTS);
}

static kv_dtype fit_of_selection(const kv_graph *graph, const kv_node *node) {
    kv_dtype fits = KV_BOOL;
    for (int k = 0; k < (node->kind == KV_TAKE_NODE ? 1 : node->arg_count); k++) {
        kv_dtype other = graph->nodes[node->args[k].node].fits;
        fits = kv_dtype_holds(fits, other)   ? fits
               : kv_dtype_holds(other, fits) ? other
                                             : KV_FLOAT64;
    }
    return fits;
}

int kv_graph_append(kv_graph *graph, kv_node node) {
    bool is_step = node.kind == KV_MAP_NODE && node.function.map->kind == KV_STEPS;
    if (node.arg_count > 0) {
        bool selects =
            kv_node_selects(&node) || (is_step && node.function.map != &kv_quantising_map);
        kv_dtype fits = selects ? fit_of_selection(graph, &node) : KV_NO_DTYPE;
        bool is_held = fits && kv_dtype_holds(node.dtype, fits);
        bool is_kink = node.kind == KV_MAP_NODE && node.function.map->kind == KV_KINKS;
        node.rounds = kv_dtypes[node.dtype].is_float && !is_held && !is_step && !is_kink;
        node.fits = is_held && kv_dtypes[fits].is_float ? fits : node.dtype;
    }
    node.is_noisy = node.rounds || node.errs;
    for (int k = 0; k < node.arg_count; k++) {
        node.is_noisy |= graph->nodes[node.args[k].node].is_noisy;
        node.inputs |= graph->nodes[node.args[k].node].inputs;
    }
    /* Where rounding could change an order, the positions are the kernel's own or undefined. */
    if (node.kind == KV_ROWS_NODE && node.row_function == KV_ROW_GREATEST_AT)
        node.is_noisy = false;
    if (graph->count == graph->capacity) {
        graph->capacity = graph->capacity ? 2 * graph->capacity : 32;
        graph->nodes = kv_reallocate(graph->nodes, (size_t)graph->capacity, sizeof node);
    }
    graph->nodes[graph->count] = node;
    return graph->count++;
}

void kv_graph_mark_live(kv_graph *graph) {
    for (int j = 0; j < graph->output_count; j++)
        graph->nodes[graph->outputs[j].node].is_live = true;
    for (kv_node *node = graph->nodes + graph->count; node-- > graph->nodes;)
        for (int k = 0; node->is_live && k < node->arg_count; k++)
            graph->nodes[node->args[k].node].is_live = true;
}

int64_t kv_node_row_length(const kv_node *node) {
    const kv_strided *first = &node->args[0].view;
    kv_strided summed = kv_strided_axes(first, first->rank - node->summed_rank, node->summed_rank);
    return kv_strided_elements(&summed);
}

double kv_graph_product_terms(const kv_graph *graph) {
    double terms = 0;
    for (const kv_node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->is_live && node->kind == KV_PRODUCT_NODE)
            terms += (double)kv_strided_elements(&node->shape) * (double)kv_node_row_length(node);
    return terms;
}

double kv_graph_work(const kv_graph *graph) {
    double work = 0;
    for (const kv_node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        double elements = (double)kv_strided_elements(&node->shape), read = 0;
        for (int k = 0; k < node->arg_count; k++)
            read = fmax(read, (double)kv_strided_elements(&node->args[k].view));
        if (node->kind == KV_PRODUCT_NODE)
            elements *= 1 + (double)kv_node_row_length(node) / STEPS_PER_ELEMENT;
        work += node->is_live ? fmax(elements, read) : 0;
    }
    return work;
}

bool kv_node_jumps(const kv_node *node) {
    return node->kind == KV_ROUTE_NODE ||
           (node->kind == KV_MAP_NODE && node->function.map->kind >= KV_STEPS &&
            node->function.map->kind <= KV_WRAPS);
}

const kv_term *kv_graph_shown_by(const kv_graph *graph, int j) {
    const kv_node *node = &graph->nodes[graph->outputs[j].node];
    bool is_copy = node->kind == KV_MAP_NODE && strcmp(node->function.op->name, "cast") == 0;
    return is_copy ? &node->args[0] : &graph->outputs[j];
}
