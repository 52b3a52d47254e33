/* Drives a loss over rows of logits, each with a target class. Parts share nothing, so the rows'
 * mean or sum is one part. */
#include "kernels/builtin/drivers/rows.h"

#include <math.h>

enum { EACH_ROW, MEAN, SUM }; /* the reductions */

static int64_t rows_per_part(const kv_kernel_task *task) {
    const int64_t *shape = task->call->inputs->shape;
    if (kv_task_param(task, "reduction").integer != EACH_ROW)
        return kv_max(shape[0], 1);
    return kv_divide_up(KV_PART_SIZE, kv_max(shape[1], KV_GROUP));
}

static int64_t count_parts(const kv_kernel_task *task) {
    return kv_divide_up(task->call->inputs->shape[0], rows_per_part(task));
}

static double loss_of(kv_kernel_row *row, int64_t target) {
    return target >= 0 && target < row->length ? row->task->kernel->row_loss(row, target) : NAN;
}

static int run_part(const kv_kernel_task *task, int64_t part) {
    const keval_call *call = task->call;
    int64_t reduction = kv_task_param(task, "reduction").integer;
    int64_t ignored = kv_task_param(task, "ignore_index").integer;
    int64_t start = part * rows_per_part(task), counted = 0;
    int64_t end = kv_min(start + rows_per_part(task), call->inputs->shape[0]);
    kv_kernel_row row; /* an initialiser would clear all the operands' buffers */
    row.task = task;
    row.length = call->inputs->shape[1];
    kv_operand_open_whole(row.inputs, task, call->inputs);
    kv_operand_open_whole(row.outputs, task, call->outputs);
    double total = 0;
    for (row.index = start; row.index < end; row.index++) {
        int64_t target = kv_tensor_index_at(&call->inputs[1], row.index);
        double loss = target == ignored ? 0 : loss_of(&row, target);
        counted += target != ignored;
        total += loss;
        if (reduction == EACH_ROW)
            kv_operand_write_real(row.outputs, row.index, loss);
    }
    if (reduction != EACH_ROW)
        kv_operand_write_real(row.outputs, 0, reduction == MEAN ? total / (double)counted : total);
    return KEVAL_OK;
}

const kv_driver kv_loss_driver = {2, 2, kv_choose_shared_lanes, count_parts, run_part};
