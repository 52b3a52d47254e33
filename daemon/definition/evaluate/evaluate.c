#include "daemon/definition/evaluate/evaluate.h"

#include "daemon/base/memory.h"
#include "daemon/base/threads.h"
#include "daemon/definition/evaluate/memory.h"
#include "daemon/definition/evaluate/nodes.h"
#include "daemon/definition/graph/claims.h"
#include "kernels/tensor/convert.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A constant's rounding is known exactly, and a kernel either makes it or doesn't. */
static void fill_ramp(const void *context, int64_t first, int64_t end) {
    const kv_work *work = context;
    double start = work->node->number;
    double error = work->node->errs ? fabs(kv_round_to(work->node->dtype, start) - start) : 0;
    for (int64_t i = first; i < end; i++) {
        work->out.values[i] =
            start + (double)i +
            (work->is_draw && work->pass->draw % 2 ? kv_round_to(work->node->dtype, start) - start
                                                   : 0);
        if (work->out.radii)
            work->out.radii[i] = error;
    }
}

/* Writes the kernel's answer to each of a node's elements that an output shows, and else NaN. */
static void load_claims(const kv_work *work, int node, const kv_operands *operands) {
    const kv_graph *graph = work->pass->graph;
    for (int64_t i = 0, count = kv_strided_elements(&work->node->shape); i < count; i++)
        work->out.values[i] = NAN;
    for (int j = 0; j < graph->output_count; j++) {
        const kv_view *actual = &operands->tensors[operands->spec->input_count + j];
        const kv_term *shown = kv_graph_shown_by(graph, j);
        if (shown->node != node || !actual->storage)
            continue;
        kv_strided view = kv_strided_coalesce(&shown->view);
        for (int64_t i = 0, position; i < kv_strided_elements(&view); i++) {
            kv_strided_positions(&view, i, 1, &position);
            work->out.values[position] = kv_view_get(actual, i).real;
        }
    }
}

static bool run_node(const kv_pass *pass, int number, const kv_operands *operands) {
    kv_work *work = &pass->works[number];
    *work = kv_work_of(pass, number);
    if (work->node->kind == KV_MAP_NODE)
        kv_size_own_errors(work);
    if (!work->out.values)
        return true;
    switch (work->node->kind) {
    case KV_INPUT_NODE:
        return kv_run_blocks(work);
    case KV_RAMP_NODE:
        return kv_run_ranges(pass, kv_strided_elements(&work->node->shape), KV_PASS_CHUNK,
                             fill_ramp, work);
    case KV_MAP_NODE:
        if (work->node->function.map != &kv_claim_map)
            return kv_run_blocks(work);
        load_claims(work, (int)work->node->number, operands);
        return true;
    case KV_TAKE_NODE:
        return kv_run_take(work);
    case KV_FOLD_NODE:
        return kv_run_fold(work);
    case KV_PRODUCT_NODE:
        return kv_run_product(work);
    case KV_ROUTE_NODE:
        return kv_run_route(work);
    case KV_ROWS_NODE:
        break;
    }
    if (work->node->row_function == KV_ROW_GREATEST_AT)
        load_claims(work, number, operands);
    return kv_run_rows(work);
}

static bool run_pass(const kv_pass *pass, const kv_operands *operands) {
    for (int n = 0; n < pass->graph->count; n++) {
        const kv_node *node = &pass->graph->nodes[n];
        if (node->is_live && (node->is_noisy || pass->draw == KV_EXACT_PASS) &&
            !run_node(pass, n, operands))
            return false;
    }
    return true;
}

/* Few elements need many draws each. Many elements make up for one another. */
static int count_draws(const kv_graph *graph) {
    int64_t fewest = INT64_MAX;
    for (int j = 0; j < graph->output_count; j++)
        if (graph->nodes[graph->outputs[j].node].is_noisy)
            fewest = kv_min(fewest, kv_strided_elements(&graph->outputs[j].view));
    double work = kv_graph_work(graph);
    if (fewest == INT64_MAX)
        return 0;
    return work <= 0x1p16 || (fewest < 64 && work <= 0x1p22) ? KV_MOST_DRAWS
           : fewest >= 1 << 14 && work > 0x1p22              ? 4
                                                             : 8;
}

static bool derive_limits(kv_evaluation *evaluation, kv_pass *pass, const kv_operands *operands) {
    const kv_graph *graph = pass->graph;
    int draws = count_draws(graph);
    bool going = true;
    for (pass->draw = 0; going && pass->draw < draws; pass->draw++) {
        going = run_pass(pass, operands);
        for (int j = 0; going && j < graph->output_count; j++)
            going =
                !evaluation->outputs[j].limits ||
                kv_derived_add_draw(&evaluation->outputs[j], &pass->works[graph->outputs[j].node]);
    }
    for (int j = 0; going && j < graph->output_count; j++)
        going = !evaluation->outputs[j].limits || kv_derived_finish(&evaluation->outputs[j], pass);
    return going;
}

static double *cells_at(const kv_memory_plan *plan, double *const *blocks, int node,
                        kv_cell_kind kind) {
    int64_t offset = plan->offsets[node][kind];
    return offset < 0            ? NULL
           : offset < plan->kept ? blocks[0] + offset
                                 : blocks[1] + (offset - plan->kept);
}

static void point_at_memory(kv_evaluation *evaluation, const kv_memory_plan *plan,
                            double *const *blocks, kv_pass *pass) {
    const kv_graph *graph = pass->graph;
    for (int n = 0; n < graph->count; n++) {
        pass->exact[n] =
            (kv_cells){cells_at(plan, blocks, n, KV_VALUES), cells_at(plan, blocks, n, KV_RADII)};
        pass->drawn[n] = cells_at(plan, blocks, n, KV_DRAWN);
    }
    for (int j = 0; j < graph->output_count; j++) {
        const kv_term *output = &graph->outputs[j];
        evaluation->outputs[j] =
            (kv_derived){output->dtype, kv_strided_elements(&output->view),
                         pass->exact[output->node].values, pass->exact[output->node].radii,
                         .spreads = cells_at(plan, blocks, output->node, KV_SPREADS)};
    }
}

/* Huge pages spare most of the faults, which cost more than the arithmetic. */
static double *allocate_cells(int64_t count) {
    enum { HUGE_PAGE = 2 << 20 };
    size_t bytes = (size_t)count * sizeof(double) + 1;
    void *memory;
    if (posix_memalign(&memory, bytes > 16 * (size_t)HUGE_PAGE ? HUGE_PAGE : 64, bytes) != 0)
        return NULL;
    if (bytes > 16 * (size_t)HUGE_PAGE) {
        madvise(memory, bytes, MADV_HUGEPAGE);
    }
    return memory;
}

bool kv_evaluate(kv_evaluation *evaluation, const kv_graph *graph, const kv_operands *operands,
                 const kv_precision *precision, kv_executor *executor) {
    static const kv_precision plain = {KV_FLOAT64, .accumulator = KV_FLOAT32};
    kv_memory_plan plan = kv_memory_plan_of(graph, operands->spec, precision != NULL);
    kv_view inputs[KV_MAX_INPUTS];
    for (int k = 0; k < operands->spec->input_count; k++) {
        inputs[k] = operands->inputs[k];
        inputs[k].layout = kv_layout_coalesce(&inputs[k].layout);
    }
    double *blocks[] = {allocate_cells(plan.kept), allocate_cells(plan.total - plan.kept)};
    *evaluation = (kv_evaluation){blocks[0], .output_count = graph->output_count};
    kv_pass pass = {graph,
                    inputs,
                    precision ? precision : &plain,
                    executor,
                    operands->spec->seed,
                    KV_EXACT_PASS,
                    precision != NULL,
                    kv_allocate((size_t)graph->count, sizeof(kv_cells)),
                    kv_allocate((size_t)graph->count, sizeof(double *)),
                    kv_reallocate(NULL, (size_t)graph->count, sizeof(kv_work))};
    bool done = blocks[0] && blocks[1];
    if (done) {
        point_at_memory(evaluation, &plan, blocks, &pass);
        done =
            run_pass(&pass, operands) && (!precision || derive_limits(evaluation, &pass, operands));
    }
    free(blocks[1]);
    free(pass.exact);
    free(pass.drawn);
    free(pass.works);
    free(plan.offsets);
    return done;
}

void kv_evaluation_free(kv_evaluation *evaluation) {
    for (int j = 0; j < evaluation->output_count; j++)
        kv_derived_free(&evaluation->outputs[j]);
    free(evaluation->memory);
}

/* Scratch is counted for each chunk that could run at once, but that is at most one to a thread. */
static uint64_t scratch_bytes(const kv_node *node) {
    uint64_t each = node->kind == KV_PRODUCT_NODE ? kv_product_scratch_bytes(node)
                    : node->kind == KV_ROWS_NODE  ? kv_rows_scratch_bytes(node)
                    : node->kind == KV_ROUTE_NODE ? kv_route_scratch_bytes(node)
                                                  : 0;
    return each * (uint64_t)kv_min(kv_thread_count(), kv_strided_elements(&node->shape));
}

uint64_t kv_evaluation_bytes(const kv_graph *graph, const kv_spec *spec) {
    kv_memory_plan plan = kv_memory_plan_of(graph, spec, true);
    uint64_t bytes = (uint64_t)(plan.total + plan.kept) * sizeof(double) +
                     (uint64_t)graph->capacity * (sizeof(kv_node) + sizeof(kv_work)),
             scratch = 0;
    free(plan.offsets);
    for (int n = 0; n < graph->count; n++) {
        uint64_t own = graph->nodes[n].is_live ? scratch_bytes(&graph->nodes[n]) : 0;
        scratch = own > scratch ? own : scratch;
    }
    for (int j = 0; j < graph->output_count; j++)
        bytes += 2 * kv_derived_sample_bytes(kv_strided_elements(&graph->outputs[j].view));
    return bytes + scratch;
}
