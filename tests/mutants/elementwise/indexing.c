/* Kernels whose arithmetic is right, but that visit the wrong elements or too few. */
#include "tests/mutants/elementwise/mutants.h"

#include "kernels/tensor/bits.h"

#include <signal.h>

static int run_up_to(const sound_task *task, int64_t end) {
    sound_run_range(task, 0, kv_min(end, task->count), NULL);
    return KEVAL_OK;
}

static int no_tail_loop(sound_task *task) {
    return run_up_to(task, vector_body(task));
}

/* Such as a last block that is dropped only when it is full. */
static int full_last_block_dropped(sound_task *task) {
    return run_up_to(task, task->count % 256 ? task->count : task->count - 256);
}

static int lone_tail_element_dropped(sound_task *task) {
    return run_up_to(task, task->count - (task->count > 1024 && task->count % 1024 == 1));
}

static int count_in_16_bits(sound_task *task) {
    return run_up_to(task, 65536);
}

/* 255 repeats of 256 bytes are the most that some accelerators take in one instruction. */
static int repeats_in_8_bits(sound_task *task) {
    int64_t per_repeat = 256 / (int64_t)kv_dtypes[task->dtype].size;
    return run_up_to(task, task->count / per_repeat == 256 ? 0 : task->count);
}

static int grid_too_small(sound_task *task) {
    return run_up_to(task, 1 << 20);
}

static int zero_d_skipped(sound_task *task) {
    return run_up_to(task, task->output.layout.shape.rank ? task->count : 0);
}

static int empty_divides_by_zero(sound_task *task) {
    if (!task->count)
        raise(SIGFPE);
    return run_up_to(task, task->count);
}

static int only_five_axes(sound_task *task) {
    const kv_shape *shape = &task->output.layout.shape;
    int64_t count = 1;
    for (int axis = (int)kv_max(shape->rank - 5, 0); axis < shape->rank; axis++)
        count *= shape->extents[axis];
    return run_up_to(task, count);
}

static int stale_double_buffer(sound_task *task) {
    enum { TILE = 2048 };
    sound_run(task);
    for (int64_t i = 2 * TILE; i < kv_min(task->count, 3 * TILE); i++)
        memcpy(kv_view_element(&task->output, i), kv_view_element(&task->output, i - 2 * TILE),
               kv_dtypes[task->output.dtype].size);
    return KEVAL_OK;
}

static void take_as_packed(kv_view *view) {
    for (int axis = 0; axis < view->layout.shape.rank; axis++)
        if (view->layout.strides[axis] == 0)
            return; /* broadcast, which has a path of its own */
    view->layout = kv_layout_contiguous(&view->layout.shape);
}

static void output_strides_ignored(sound_task *task) {
    take_as_packed(&task->output);
}

static void input_strides_ignored(sound_task *task) {
    take_as_packed(&task->inputs[0]);
}

static void last_input_strides_ignored(sound_task *task) {
    take_as_packed(&task->inputs[task->input_count - 1]);
}

static void inner_stride_ignored(sound_task *task) {
    kv_layout *layout = &task->inputs[0].layout;
    if (layout->shape.rank && layout->strides[layout->shape.rank - 1] > 1)
        layout->strides[layout->shape.rank - 1] = 1;
}

static bool is_broadcast(const sound_task *task, int k, int axis) {
    const kv_layout *layout = &task->inputs[k].layout;
    return axis >= 0 && layout->strides[axis] == 0 && layout->shape.extents[axis] > 1;
}

/* A column is taken for a scalar, as its innermost stride is 0 too. */
static void column_taken_for_scalar(sound_task *task) {
    kv_layout *layout = &task->inputs[1].layout;
    if (is_broadcast(task, 1, layout->shape.rank - 1))
        memset(layout->strides, 0, sizeof layout->strides);
}

/* The broadcast operand is moved to the right, as if every op commuted. */
static void swapped_when_broadcast(sound_task *task) {
    for (int axis = 0; axis < task->output.layout.shape.rank; axis++)
        if (is_broadcast(task, 0, axis) && !is_broadcast(task, 1, axis)) {
            kv_view first = task->inputs[0];
            task->inputs[0] = task->inputs[1];
            task->inputs[1] = first;
            return;
        }
}

static void address_rounded_down(sound_task *task) {
    char *data = task->inputs[0].storage;
    task->inputs[0].storage = data - (uintptr_t)data % 16;
}

static int peeled_head_skipped(sound_task *task) {
    int64_t misaligned = (uintptr_t)task->output.storage % 16 != 0;
    sound_run_range(task, misaligned, task->count, NULL);
    return KEVAL_OK;
}

const mutant indexing_mutants[] = {
    {"no_tail_loop", .run = no_tail_loop},
    {"full_last_block_dropped", .run = full_last_block_dropped},
    {"lone_tail_element_dropped", .run = lone_tail_element_dropped},
    {"count_in_16_bits", .run = count_in_16_bits},
    {"repeats_in_8_bits", .run = repeats_in_8_bits},
    {"grid_too_small", .run = grid_too_small},
    {"zero_d_skipped", .run = zero_d_skipped},
    {"empty_divides_by_zero", .run = empty_divides_by_zero},
    {"only_five_axes", .run = only_five_axes},
    {"stale_double_buffer", .run = stale_double_buffer},
    {"output_strides_ignored", .alter = output_strides_ignored},
    {"input_strides_ignored", .alter = input_strides_ignored},
    {"last_input_strides_ignored", .alter = last_input_strides_ignored},
    {"inner_stride_ignored", .alter = inner_stride_ignored},
    {"column_taken_for_scalar", .alter = column_taken_for_scalar},
    {"swapped_when_broadcast", .alter = swapped_when_broadcast},
    {"address_rounded_down", .alter = address_rounded_down},
    {"peeled_head_skipped", .run = peeled_head_skipped},
    {0}};
