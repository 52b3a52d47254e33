#include "daemon/definition/evaluate/fusion.h"
#include "daemon/definition/evaluate/line.h"
#include "daemon/definition/evaluate/nodes.h"

static kv_line_function *const functions[KV_ROW_FUNCTION_END] = {
    [KV_ROW_SUM] = kv_line_sum,
    [KV_ROW_SCATTER] = kv_line_scatter,
    [KV_ROW_PRODUCT] = kv_line_product,
    [KV_ROW_MAXIMUM] = kv_line_maximum,
    [KV_ROW_SOFTMAX] = kv_line_softmax,
    [KV_ROW_RUNNING_SUM] = kv_line_running_sum,
    [KV_ROW_RUNNING_PRODUCT] = kv_line_running_product,
    [KV_ROW_GREATEST] = kv_line_greatest,
    [KV_ROW_GREATEST_AT] = kv_line_greatest_at};

static int64_t row_count(const kv_node *node) {
    const kv_strided *view = &node->args[0].view;
    kv_strided rows = kv_strided_axes(view, 0, view->rank - node->summed_rank);
    return kv_strided_elements(&rows);
}

uint64_t kv_rows_scratch_bytes(const kv_node *node) {
    return node->row_function >= KV_ROW_GREATEST
               ? (uint64_t)kv_node_row_length(node) * KV_ORDER_BYTES
               : 0;
}

/* Short rows are gathered several at a time. A longer one is fused or packed. */
static void run_range(const void *context, int64_t start, int64_t end) {
    const kv_work *work = context;
    _Alignas(64) double scratch[2][KV_LONGEST_FUSED_ROW];
    kv_line line = {work, .length = kv_node_row_length(work->node),
                    .result_count =
                        kv_strided_elements(&work->node->shape) / row_count(work->node)};
    int64_t group = kv_max(KV_LONGEST_STRIDED_ROW / kv_max(line.length, 1), 1);
    for (int64_t first = start; first < end; first += group) {
        int64_t count = kv_min(group, end - first);
        kv_operand rows = kv_read_arg(work, 0, first * line.length, count * line.length,
                                      (kv_cells){scratch[0], scratch[1]});
        for (int64_t i = 0; i < count; i++) {
            line.number = first + i;
            line.x = rows.values + i * line.length;
            line.r = rows.radii ? rows.radii + i * line.length : NULL;
            line.y = work->out.values + line.number * line.result_count;
            line.radii = work->out.radii ? work->out.radii + line.number * line.result_count : NULL;
            functions[work->node->row_function](&line);
        }
        kv_settle(work, first * line.result_count, count * line.result_count);
    }
}

bool kv_run_rows(const kv_work *work) {
    return kv_strided_elements(&work->node->shape) == 0 ||
           kv_run_ranges(work->pass, row_count(work->node),
                         kv_divide_up(KV_PASS_CHUNK, kv_node_row_length(work->node) + 4), run_range,
                         work);
}
