#include "kernels/builtin/drivers/rows.h"

const void *kv_row_read(kv_row *row, int64_t at) {
    return kv_operand_read(row->inputs, row->index * row->length + at, kv_row_count(row, at));
}

const void *kv_row_read_shared(kv_row *row, int input, int64_t at) {
    if (input >= row->task->call->input_count)
        return NULL;
    return kv_operand_read(&row->inputs[input], at, kv_row_count(row, at));
}

void *kv_row_target(kv_row *row, int64_t at) {
    return kv_operand_target(&row->output, row->index * row->length + at, kv_row_count(row, at));
}

void kv_row_write(kv_row *row, int64_t at, const void *lanes) {
    kv_operand_write(&row->output, row->index * row->length + at, kv_row_count(row, at), lanes);
}

void kv_row_write_result(kv_row *row, const void *lane) {
    kv_operand_write(&row->output, row->index, 1, lane);
}

/* The layout with the op's axis moved last. A 0-d tensor is one row of one element. */
static kv_layout layout_by_rows(const kv_task *task, const DLTensor *tensor) {
    if (tensor->ndim == 0)
        return (kv_layout){.shape = {1, {1}}};
    kv_layout layout = kv_tensor_layout(tensor);
    int last = tensor->ndim - 1;
    int64_t axis = task->kernel->driver == &kv_axis_driver ? task->params[0].integer : last;
    axis += axis < 0 ? tensor->ndim : 0;
    for (int64_t i = axis; i <= last; i++) {
        layout.shape.extents[i] = tensor->shape[i < last ? i + 1 : axis];
        layout.strides[i] = tensor->strides[i < last ? i + 1 : axis];
    }
    return layout;
}

typedef struct {
    int64_t count, length, per_part;
} row_split;

static row_split split_rows(const kv_task *task) {
    kv_shape shape = layout_by_rows(task, task->call->inputs).shape;
    int64_t length = shape.extents[--shape.rank];
    kv_layout output = kv_tensor_layout(task->call->outputs);
    int64_t count = kv_shape_elements(&output.shape) ? kv_shape_elements(&shape) : 0;
    return (row_split){count, length, kv_divide_up(KV_PART_SIZE, kv_max(length, KV_GROUP))};
}

static int64_t count_parts(const kv_task *task) {
    row_split split = split_rows(task);
    return kv_divide_up(split.count, split.per_part);
}

static bool gives_rows(const kv_task *task) {
    return task->call->outputs->ndim == task->call->inputs->ndim;
}

static void open_operands(kv_row *row) {
    const kv_task *task = row->task;
    const DLTensor *inputs = task->call->inputs, *output = task->call->outputs;
    kv_layout layout = layout_by_rows(task, inputs);
    kv_operand_open(row->inputs, task, inputs, &layout);
    for (int i = 1; i < task->call->input_count; i++) {
        kv_layout own = kv_tensor_layout(&inputs[i]);
        layout = kv_layout_broadcast(&own, &(kv_shape){1, {row->length}});
        kv_operand_open(&row->inputs[i], task, &inputs[i], &layout);
    }
    layout = gives_rows(task) ? layout_by_rows(task, output) : kv_tensor_layout(output);
    kv_operand_open(&row->output, task, output, &layout);
}

static int run_part(const kv_task *task, int64_t part) {
    row_split split = split_rows(task);
    kv_row row; /* an initialiser would clear all the operands' buffers */
    row.task = task;
    row.length = split.length;
    open_operands(&row);
    kv_row_function *function =
        kv_dtypes[task->dtype].is_float ? task->kernel->real_row : task->kernel->integer_row;
    int64_t start = part * split.per_part, count = kv_min(split.per_part, split.count - start);
    kv_operand_begin(row.inputs, start * row.length, count * row.length, false);
    if (gives_rows(task))
        kv_operand_begin(&row.output, start * row.length, count * row.length, true);
    for (row.index = start; row.index < start + count; row.index++)
        function(&row);
    kv_operand_finish(row.inputs, false);
    kv_operand_finish(&row.output, true);
    return KEVAL_OK;
}

/* The first works along the axis in the op's first parameter, the second along the last axis. */
const kv_driver kv_axis_driver = {1, 1, count_parts, run_part};
const kv_driver kv_norm_driver = {1, 3, count_parts, run_part};
