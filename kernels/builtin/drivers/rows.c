#include "kernels/builtin/drivers/rows.h"

#include "kernels/builtin/drivers/columns.h"

#include <stdlib.h>

const void *kv_row_read(kv_kernel_row *row, int64_t at) {
    return kv_operand_read(row->inputs, row->index * row->length + at, kv_row_count(row, at));
}

const void *kv_row_read_shared(kv_kernel_row *row, int input, int64_t at) {
    if (input >= row->task->call->input_count)
        return NULL;
    return kv_operand_read(&row->inputs[input], at, kv_row_count(row, at));
}

void *kv_row_target(kv_kernel_row *row, int output, int64_t at) {
    int64_t length = row->output_lengths[output];
    return kv_operand_target(&row->outputs[output], row->index * length + at,
                             kv_min(KV_CHUNK, length - at));
}

void kv_row_write(kv_kernel_row *row, int output, int64_t at, const void *lanes) {
    int64_t length = row->output_lengths[output];
    kv_operand_write(&row->outputs[output], row->index * length + at, kv_min(KV_CHUNK, length - at),
                     lanes);
}

void *kv_row_scratch(kv_kernel_row *row, size_t bytes) {
    if (!row->scratch)
        row->scratch = malloc(bytes);
    row->lacks_memory = !row->scratch;
    return row->scratch;
}

static bool can_give(kv_dtype dtype, kv_output_kind kind, const DLTensor *output) {
    if (kind == KV_INDICES || !kv_dtypes[dtype].is_float)
        return KV_INTEGERS >> kv_tensor_dtype(output) & 1;
    return kv_share_lanes(dtype, kv_tensor_dtype(output));
}

/* The first input's. Other floats may have any dtype that shares its lanes. */
static kv_dtype choose_dtype(const kv_kernel *kernel, const keval_call *call) {
    kv_dtype dtype = kv_tensor_dtype(call->inputs);
    for (int i = 1; i < call->input_count; i++)
        if (!kv_share_lanes(dtype, kv_tensor_dtype(&call->inputs[i])))
            return KV_NO_DTYPE;
    for (int i = 0; i < call->output_count; i++)
        if (!can_give(dtype, kernel->outputs[i], &call->outputs[i]))
            return KV_NO_DTYPE;
    return dtype;
}

/* The layout with the op's axis moved last. A 0-d tensor is one row of one element. */
static kv_layout layout_by_rows(const kv_kernel_task *task, const DLTensor *tensor) {
    if (tensor->ndim == 0)
        return (kv_layout){.shape = {1, {1}}};
    int64_t axis = task->kernel->driver == &kv_axis_driver ? task->params[0].integer : -1;
    return kv_tensor_layout_moving(tensor, axis, tensor->ndim - 1);
}

typedef struct {
    int64_t count, length, per_part;
} row_split;

static bool gives_elements(const keval_call *call) {
    for (int i = 0; i < call->output_count; i++) {
        kv_layout output = kv_tensor_layout(&call->outputs[i]);
        if (kv_shape_elements(&output.shape))
            return true;
    }
    return false;
}

static row_split split_rows(const kv_kernel_task *task) {
    kv_shape shape = layout_by_rows(task, task->call->inputs).shape;
    int64_t length = shape.extents[--shape.rank];
    int64_t count = gives_elements(task->call) ? kv_shape_elements(&shape) : 0;
    return (row_split){count, length, kv_divide_up(KV_PART_SIZE, kv_max(length, KV_GROUP))};
}

static int64_t count_parts(const kv_kernel_task *task) {
    kv_matrices matrices;
    if (kv_find_matrices(task, &matrices))
        return kv_columns_count_parts(&matrices);
    row_split split = split_rows(task);
    return kv_divide_up(split.count, split.per_part);
}

/* For `count` rows from `start`. */
static void open_inputs(kv_kernel_row *row, int64_t start, int64_t count) {
    const kv_kernel_task *task = row->task;
    const DLTensor *inputs = task->call->inputs;
    kv_layout layout = layout_by_rows(task, inputs);
    kv_operand_open(row->inputs, task, inputs, &layout);
    kv_operand_begin(row->inputs, start * row->length, count * row->length, false);
    for (int i = 1; i < task->call->input_count; i++) {
        layout = kv_tensor_layout(&inputs[i]);
        if (task->kernel->driver == &kv_norm_driver)
            layout = kv_layout_broadcast(&layout, &(kv_shape){1, {row->length}});
        kv_operand_open(&row->inputs[i], task, &inputs[i], &layout);
        if (task->kernel->driver == &kv_fused_row_driver && inputs[i].ndim == inputs->ndim)
            kv_operand_begin(&row->inputs[i], start * row->length, count * row->length, false);
    }
}

static void open_outputs(kv_kernel_row *row, int64_t start, int64_t count) {
    const keval_call *call = row->task->call;
    for (int i = 0; i < call->output_count; i++) {
        const DLTensor *output = &call->outputs[i];
        bool has_axis = output->ndim == call->inputs->ndim;
        kv_layout layout = has_axis ? layout_by_rows(row->task, output) : kv_tensor_layout(output);
        int64_t length = has_axis ? layout.shape.extents[layout.shape.rank - 1] : 1;
        row->output_lengths[i] = length;
        kv_operand_open(&row->outputs[i], row->task, output, &layout);
        kv_operand_begin(&row->outputs[i], start * length, count * length, true);
    }
}

static int run_rows(const kv_kernel_task *task, int64_t part) {
    row_split split = split_rows(task);
    int64_t start = part * split.per_part, count = kv_min(split.per_part, split.count - start);
    kv_kernel_row row; /* an initialiser would clear all the operands' buffers */
    row.task = task;
    row.length = split.length;
    row.scratch = NULL;
    row.lacks_memory = false;
    open_inputs(&row, start, count);
    open_outputs(&row, start, count);
    kv_row_function *function =
        kv_dtypes[task->dtype].is_float ? task->kernel->real_row : task->kernel->integer_row;
    for (row.index = start; row.index < start + count && !row.lacks_memory; row.index++)
        function(&row);
    for (int i = 0; i < task->call->input_count; i++)
        kv_operand_finish(&row.inputs[i], false);
    for (int i = 0; i < task->call->output_count; i++)
        kv_operand_finish(&row.outputs[i], !row.lacks_memory);
    free(row.scratch);
    return row.lacks_memory ? KEVAL_UNAVAILABLE : KEVAL_OK;
}

static int run_part(const kv_kernel_task *task, int64_t part) {
    kv_matrices matrices;
    return kv_find_matrices(task, &matrices) ? kv_columns_run_part(task, &matrices, part)
                                             : run_rows(task, part);
}

/* The first works along the axis in the op's first parameter, the second along the last axis. */
const kv_driver kv_axis_driver = {1, 1, choose_dtype, count_parts, run_part};
const kv_driver kv_norm_driver = {1, 3, choose_dtype, count_parts, run_part};

/* Along the last axis too, but later inputs keep their shapes: one of the first's rank has rows. */
const kv_driver kv_fused_row_driver = {3, 3, choose_dtype, count_parts, run_part};
