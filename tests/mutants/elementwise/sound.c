#include "tests/mutants/elementwise/sound.h"

#include "kernels/tensor/convert.h"

#define SOUND_NAME(name) #name,
static const char *const op_names[] = {SOUND_OPS(SOUND_NAME)};

static kv_view view_of(const DLTensor *tensor) {
    kv_shape shape = {.rank = tensor->ndim};
    memcpy(shape.extents, tensor->shape, tensor->ndim * sizeof(int64_t));
    return (kv_view){kv_dtype_from_dlpack(tensor->dtype),
                     kv_layout_strided(&shape, tensor->strides, 0), tensor->data};
}

bool sound_task_from(const keval_call *call, sound_task *task) {
    *task = (sound_task){.call = call, .input_count = call->input_count};
    while (task->op < OP_END && strcmp(op_names[task->op], call->op) != 0)
        task->op++;
    if (task->op == OP_END)
        return false;
    task->output = view_of(call->outputs);
    task->count = kv_shape_elements(&task->output.layout.shape);
    for (int k = 0; k < call->input_count; k++) {
        kv_view *input = &task->inputs[k];
        *input = view_of(&call->inputs[k]);
        input->layout = kv_layout_broadcast(&input->layout, &task->output.layout.shape);
        task->dtype = input->dtype;
    }
    task->in_double = task->dtype == KV_FLOAT64;
    memcpy(task->params, call->params, call->param_count * sizeof *call->params);
    return true;
}

static void load(const sound_task *task, int64_t first, sound_block *block) {
    for (int k = 0; k < task->input_count; k++) {
        kv_view_read_reals(&task->inputs[k], first, block->count, block->reals[k]);
        if (!kv_dtypes[task->inputs[k].dtype].is_float)
            kv_view_read_integers(&task->inputs[k], first, block->count, block->integers[k]);
    }
}

static void compute_floats(const sound_task *task, sound_block *block) {
    (task->in_double ? sound_in_double : sound_in_float)(task, block);
    if (kv_dtypes[task->output.dtype].is_float)
        return;
    for (int64_t i = 0; i < block->count; i++) {
        double result = block->real_result[i];
        block->integer_result[i] =
            task->output.dtype == KV_BOOL ? result != 0 : kv_number_widened(kv_number_real(result));
    }
}

static void compute_integers(const sound_task *task, sound_block *block) {
    for (int64_t i = 0; i < block->count; i++) {
        int64_t a = block->integers[0][i], b = block->integers[1][i];
        long double x = kv_integer_value(task->dtype, a), y = kv_integer_value(task->dtype, b);
        if (task->op == OP_true_divide)
            block->real_result[i] = task->in_double ? (double)x / (double)y : (float)x / (float)y;
        else if (kv_dtypes[task->output.dtype].is_float)
            block->real_result[i] =
                task->output.dtype == KV_FLOAT64 ? (double)x : kv_integer_to_odd(task->dtype, a);
        else
            block->integer_result[i] = sound_integer(task, a, b, block->integers[2][i]);
    }
}

static void spoil_block(const sound_task *task, int64_t first, sound_block *block,
                        sound_spoiler *spoil) {
    for (int64_t i = 0; i < block->count; i++) {
        sound_element element = {.task = task,
                                 .index = first + i,
                                 .x = block->reals[0][i],
                                 .y = block->reals[1][i],
                                 .a = block->integers[0][i],
                                 .b = block->integers[1][i],
                                 .real = block->real_result[i],
                                 .integer = block->integer_result[i]};
        spoil(&element);
        block->real_result[i] = element.real;
        block->integer_result[i] = element.integer;
    }
}

void sound_run_range(const sound_task *task, int64_t first, int64_t end, sound_spoiler *spoil) {
    sound_task flat = *task;
    flat.output.layout = kv_layout_coalesce(&task->output.layout);
    for (int k = 0; k < task->input_count; k++)
        flat.inputs[k].layout = kv_layout_coalesce(&task->inputs[k].layout);

    sound_block block = {0};
    for (; first < end; first += KV_BLOCK) {
        block.count = kv_min(KV_BLOCK, end - first);
        load(&flat, first, &block);
        (kv_dtypes[task->dtype].is_float ? compute_floats : compute_integers)(task, &block);
        if (spoil)
            spoil_block(task, first, &block, spoil);
        if (kv_dtypes[task->output.dtype].is_float)
            kv_view_write_reals(&flat.output, first, block.count, block.real_result);
        else
            kv_view_write_integers(&flat.output, first, block.count, block.integer_result);
    }
}

void sound_run(const sound_task *task) {
    sound_run_range(task, 0, task->count, NULL);
}
