#include "daemon/definition/evaluate/memory.h"

#include "daemon/base/memory.h"
#include "kernels/tensor/bits.h"

#include <stdlib.h>

enum { FOR_EVER = INT32_MAX, CACHE_LINE = 8 };

typedef struct {
    int64_t start, end;
    int until; /* the last node that reads it */
} stretch;

typedef struct {
    const kv_graph *graph;
    kv_memory_plan plan;
    int *last_reader;
    bool *needed_by_draws;
    stretch *taken; /* rising */
    int count;
} planner;

static void find_readers(planner *self, bool with_limits) {
    const kv_graph *graph = self->graph;
    for (int n = 0; n < graph->count; n++) {
        const kv_node *node = &graph->nodes[n];
        for (int k = 0; node->is_live && k < node->arg_count; k++) {
            int arg = node->args[k].node;
            self->last_reader[arg] = n;
            self->needed_by_draws[arg] |= with_limits && node->is_noisy &&
                                          (!graph->nodes[arg].is_noisy || kv_node_jumps(node));
        }
    }
    for (int j = 0; j < graph->output_count; j++)
        self->last_reader[graph->outputs[j].node] = FOR_EVER;
}

static void release_before(planner *self, int node) {
    int kept = 0;
    for (int i = 0; i < self->count; i++)
        if (self->taken[i].until >= node)
            self->taken[kept++] = self->taken[i];
    self->count = kept;
}

/* The first gap that is large enough. */
static void place(planner *self, int node, kv_cell_kind kind, int until) {
    int64_t elements = kv_strided_elements(&self->graph->nodes[node].shape);
    int64_t size = kv_divide_up(elements, CACHE_LINE) * CACHE_LINE, start = 0;
    int slot = 0;
    for (; slot < self->count && self->taken[slot].start - start < size; slot++)
        start = self->taken[slot].end;
    memmove(self->taken + slot + 1, self->taken + slot,
            (size_t)(self->count++ - slot) * sizeof(stretch));
    self->taken[slot] = (stretch){start, start + size, until};
    self->plan.offsets[node][kind] = start;
    self->plan.total = kv_max(self->plan.total, start + size);
}

static void place_outputs(planner *self, bool with_limits) {
    for (int j = 0; j < self->graph->output_count; j++) {
        int n = self->graph->outputs[j].node;
        place(self, n, KV_VALUES, FOR_EVER);
        if (with_limits && self->graph->nodes[n].is_noisy) {
            place(self, n, KV_RADII, FOR_EVER);
            place(self, n, KV_SPREADS, FOR_EVER);
        }
    }
    self->plan.kept = self->plan.total;
}

static void place_exact_pass(planner *self, bool with_limits) {
    for (int n = 0; n < self->graph->count; n++) {
        const kv_node *node = &self->graph->nodes[n];
        int until = self->needed_by_draws[n] ? FOR_EVER : self->last_reader[n];
        release_before(self, n);
        if (!node->is_live || self->last_reader[n] == FOR_EVER)
            continue;
        place(self, n, KV_VALUES, until);
        if (node->is_noisy && with_limits)
            place(self, n, KV_RADII, until);
    }
    release_before(self, FOR_EVER);
}

static void place_draws(planner *self) {
    for (int n = 0; n < self->graph->count; n++) {
        release_before(self, n);
        if (self->graph->nodes[n].is_live && self->graph->nodes[n].is_noisy)
            place(self, n, KV_DRAWN, self->last_reader[n]);
    }
}

kv_memory_plan kv_memory_plan_of(const kv_graph *graph, bool with_limits) {
    size_t count = (size_t)graph->count;
    planner self = {graph,
                    {.offsets = kv_allocate(count, sizeof *self.plan.offsets)},
                    kv_allocate(count, sizeof(int)),
                    kv_allocate(count, sizeof(bool)),
                    .taken = kv_allocate(count * KV_CELL_KINDS + 1, sizeof(stretch))};
    memset(self.plan.offsets, 0xff, count * sizeof *self.plan.offsets);
    find_readers(&self, with_limits);
    place_outputs(&self, with_limits);
    place_exact_pass(&self, with_limits);
    if (with_limits)
        place_draws(&self);
    free(self.last_reader);
    free(self.needed_by_draws);
    free(self.taken);
    return self.plan;
}
