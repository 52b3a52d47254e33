#include "daemon/definition/evaluate/memory.h"

#include "daemon/base/memory.h"
#include "daemon/definition/evaluate/fusion.h"
#include "daemon/definition/evaluate/nodes.h"
#include "kernels/tensor/bits.h"

#include <stdlib.h>

enum { FOR_EVER = INT32_MAX, CACHE_LINE = 8 };

typedef struct {
    int64_t start, end;
    int until; /* the last node that reads it */
} stretch;

typedef struct {
    const kv_graph *graph;
    kv_fusion *fusions;
    kv_memory_plan plan;
    int *last_reader;
    bool *needed_by_draws;
    stretch *taken; /* rising */
    int count;
} planner;

/* A fused node reads its args when its own reader runs, and an output's fused draws after all. */
static void find_last_readers(planner *self, bool in_draws) {
    const kv_graph *graph = self->graph;
    memset(self->last_reader, 0, (size_t)graph->count * sizeof *self->last_reader);
    for (int n = graph->count - 1; n >= 0; n--) {
        const kv_node *node = &graph->nodes[n];
        const kv_fusion *fusion = &self->fusions[n];
        int when = fusion->is_fused                      ? self->last_reader[n]
                   : in_draws && fusion->has_fused_draws ? graph->count
                                                         : n;
        for (int k = 0; node->is_live && k < node->arg_count; k++) {
            int *last = &self->last_reader[node->args[k].node];
            *last = (int)kv_max(*last, when);
        }
        if (fusion->is_output)
            self->last_reader[n] = FOR_EVER;
    }
}

static void find_needs_of_draws(planner *self) {
    const kv_graph *graph = self->graph;
    for (int n = 0; n < graph->count; n++) {
        const kv_node *node = &graph->nodes[n];
        self->needed_by_draws[n] = kv_product_draws_on_values(graph, node);
        for (int k = 0; node->is_live && node->is_noisy && k < node->arg_count; k++) {
            int arg = node->args[k].node;
            self->needed_by_draws[arg] |= !graph->nodes[arg].is_noisy || kv_node_jumps(node);
        }
    }
}

static void release_before(planner *self, int node) {
    int kept = 0;
    for (int i = 0; i < self->count; i++)
        if (self->taken[i].until >= node)
            self->taken[kept++] = self->taken[i];
    self->count = kept;
}

static bool inherit(planner *self, int node, kv_cell_kind kind, int until) {
    int donor = self->fusions[node].donor;
    for (stretch *own = self->taken; donor >= 0 && own < self->taken + self->count; own++)
        if (own->start == self->plan.offsets[donor][kind] && own->end > own->start &&
            own->until == node && kv_strided_elements(&self->graph->nodes[node].shape) > 0) {
            own->until = until;
            self->plan.offsets[node][kind] = own->start;
            return true;
        }
    return false;
}

/* Its donor's cells, or else the first gap that is large enough. */
static void place(planner *self, int node, kv_cell_kind kind, int until) {
    if (inherit(self, node, kind, until))
        return;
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
    find_last_readers(self, false);
    for (int n = 0; n < self->graph->count; n++) {
        const kv_node *node = &self->graph->nodes[n];
        int until = self->needed_by_draws[n] ? FOR_EVER : self->last_reader[n];
        release_before(self, n);
        if (!node->is_live || self->fusions[n].is_output || self->fusions[n].is_fused)
            continue;
        place(self, n, KV_VALUES, until);
        if (node->is_noisy && with_limits)
            place(self, n, KV_RADII, until);
    }
    release_before(self, FOR_EVER);
}

static void place_draws(planner *self) {
    find_last_readers(self, true);
    for (int n = 0; n < self->graph->count; n++) {
        const kv_node *node = &self->graph->nodes[n];
        release_before(self, n);
        if (node->is_live && node->is_noisy && !self->fusions[n].is_fused &&
            !self->fusions[n].has_fused_draws)
            place(self, n, KV_DRAWN, self->last_reader[n]);
    }
}

kv_memory_plan kv_memory_plan_of(const kv_graph *graph, const kv_spec *spec, bool with_limits) {
    size_t count = (size_t)graph->count;
    planner self = {graph,
                    kv_fusions_of(graph, spec),
                    {.offsets = kv_allocate(count, sizeof *self.plan.offsets)},
                    kv_allocate(count, sizeof(int)),
                    kv_allocate(count, sizeof(bool)),
                    .taken = kv_allocate(count * KV_CELL_KINDS + 1, sizeof(stretch))};
    memset(self.plan.offsets, 0xff, count * sizeof *self.plan.offsets);
    if (with_limits)
        find_needs_of_draws(&self);
    place_outputs(&self, with_limits);
    place_exact_pass(&self, with_limits);
    if (with_limits)
        place_draws(&self);
    free(self.fusions);
    free(self.last_reader);
    free(self.needed_by_draws);
    free(self.taken);
    return self.plan;
}
