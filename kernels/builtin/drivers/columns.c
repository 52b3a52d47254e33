#include "kernels/builtin/drivers/columns.h"

static int64_t line_start(const kv_kernel_band *band, int64_t line) {
    return (band->matrix * band->length + line) * band->matrix_width + band->left_edge;
}

/* What follows a line may be another part's, so its padding must not be read from there. */
const void *kv_band_read(kv_kernel_band *band, int64_t line) {
    int64_t first = line_start(band, line);
    band->input.end = first + band->width;
    return kv_operand_read(&band->input, first, band->width);
}

void *kv_band_target(kv_kernel_band *band, int64_t line) {
    return kv_operand_target(band->outputs, line_start(band, line), band->width);
}

void kv_band_write(kv_kernel_band *band, int64_t line, const void *lanes) {
    kv_operand_write(band->outputs, line_start(band, line), band->width, lanes);
}

void kv_band_write_results(kv_kernel_band *band, int output, const void *lanes) {
    if (output < band->task->call->output_count)
        kv_operand_write(&band->outputs[output],
                         band->matrix * band->matrix_width + band->left_edge, band->width, lanes);
}

static kv_band_function *function_of(const kv_kernel_task *task) {
    return kv_dtypes[task->dtype].is_float ? task->kernel->real_band : task->kernel->integer_band;
}

/* An output without the axis keeps its own layout. */
static kv_layout layout_of(const kv_kernel_task *task, const DLTensor *tensor, int place) {
    if (tensor->ndim != task->call->inputs->ndim)
        return kv_tensor_layout(tensor);
    return kv_tensor_layout_moving(tensor, task->params[0].integer, place);
}

/* Whether the axes after `place` are one run of memory. */
static bool has_packed_lines(const kv_layout *layout, int place) {
    int64_t width = 1;
    for (int axis = layout->shape.rank - 1; axis > place; width *= layout->shape.extents[axis--])
        if (layout->shape.extents[axis] > 1 && layout->strides[axis] != width)
            return false;
    return true;
}

static bool suits_place(const kv_kernel_task *task, int place) {
    const DLTensor *input = task->call->inputs, *output = task->call->outputs;
    kv_layout from = layout_of(task, input, place), to = layout_of(task, output, place);
    return has_packed_lines(&from, place) &&
           (output->ndim != input->ndim || has_packed_lines(&to, place));
}

/* The lines are made as long as memory allows. Shorter than a group, they are mostly padding. */
bool kv_find_matrices(const kv_kernel_task *task, kv_matrices *matrices) {
    int rank = task->call->inputs->ndim, place = rank - 1;
    if (!function_of(task) || rank < 2)
        return false;
    while (place > 0 && suits_place(task, place - 1))
        place--;
    kv_shape shape = layout_of(task, task->call->inputs, place).shape;
    *matrices = (kv_matrices){place, 1, shape.extents[place], 1};
    if (kv_shape_elements(&shape) == 0)
        return false;
    for (int axis = 0; axis < place; axis++)
        matrices->count *= shape.extents[axis];
    for (int axis = place + 1; axis < rank; axis++)
        matrices->width *= shape.extents[axis];
    return matrices->width >= KV_GROUP;
}

typedef struct {
    int64_t across, count, per_part;
} band_split;

static band_split split_bands(const kv_matrices *matrices) {
    int64_t across = kv_divide_up(matrices->width, KV_BAND_WIDTH);
    int64_t size = matrices->length * kv_min(matrices->width, KV_BAND_WIDTH);
    return (band_split){across, matrices->count * across, kv_divide_up(KV_PART_SIZE, size)};
}

int64_t kv_columns_count_parts(const kv_matrices *matrices) {
    band_split split = split_bands(matrices);
    return kv_divide_up(split.count, split.per_part);
}

static void open_tensor(kv_operand *operand, const kv_kernel_task *task, const DLTensor *tensor,
                        int place) {
    kv_layout layout = layout_of(task, tensor, place);
    kv_operand_open(operand, task, tensor, &layout);
}

int kv_columns_run_part(const kv_kernel_task *task, const kv_matrices *matrices, int64_t part) {
    kv_kernel_band band; /* an initialiser would clear all the operands' buffers */
    band.task = task;
    band.length = matrices->length;
    band.matrix_width = matrices->width;
    open_tensor(&band.input, task, task->call->inputs, matrices->place);
    for (int i = 0; i < task->call->output_count; i++)
        open_tensor(&band.outputs[i], task, &task->call->outputs[i], matrices->place);
    band_split split = split_bands(matrices);
    int64_t first = part * split.per_part, end = kv_min(first + split.per_part, split.count);
    for (int64_t index = first; index < end; index++) {
        band.matrix = index / split.across;
        band.left_edge = index % split.across * KV_BAND_WIDTH;
        band.width = kv_min(KV_BAND_WIDTH, matrices->width - band.left_edge);
        function_of(task)(&band);
    }
    return KEVAL_OK;
}
