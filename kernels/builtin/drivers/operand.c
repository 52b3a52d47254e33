#include "kernels/builtin/drivers/operand.h"

kv_layout kv_tensor_layout(const DLTensor *tensor) {
    kv_layout layout = {.shape.rank = tensor->ndim};
    for (int axis = 0; axis < tensor->ndim; axis++) {
        layout.shape.extents[axis] = tensor->shape[axis];
        layout.strides[axis] = tensor->strides[axis];
    }
    return layout;
}

void kv_operand_open(kv_operand *operand, const kv_task *task, const DLTensor *tensor,
                     const kv_layout *layout) {
    kv_dtype dtype = kv_dtype_from_dlpack(tensor->dtype);
    operand->view = (kv_view){dtype, kv_layout_coalesce(layout), tensor->data};
    operand->converter = task->converters[dtype];
    operand->held_first = operand->held_count = 0;
}

/* The elements' address if they are neighbours in the tensor, else NULL. */
static void *find_run(const kv_view *view, int64_t first, int64_t count) {
    int last = view->layout.shape.rank - 1;
    if (view->layout.strides[last] != 1)
        return NULL;
    if (last == 0)
        return (char *)view->storage + (size_t)first * kv_dtypes[view->dtype].size;
    int64_t row = view->layout.shape.extents[last];
    return first % row + count <= row ? kv_view_element(view, first) : NULL;
}

/* Whether a kernel can work on a run of this length where it lies. */
static bool needs_no_copy(const kv_operand *operand, int64_t count) {
    return !operand->converter.widen && count % KV_GROUP == 0;
}

static bool holds(const kv_operand *operand, int64_t first, int64_t count) {
    const kv_layout *layout = &operand->view.layout;
    bool is_constant = layout->shape.rank == 1 && layout->strides[0] == 0;
    return count <= operand->held_count && (first == operand->held_first || is_constant);
}

static void fill_lanes(kv_operand *operand, const void *run, int64_t first, int64_t count) {
    kv_convert_function *widen = operand->converter.widen;
    if (!widen || !run)
        kv_view_gather(&operand->view, first, count, widen ? operand->packed : operand->lanes);
    if (widen)
        widen(run ? run : operand->packed, count, operand->lanes);
    if (count % KV_GROUP) {
        size_t size = kv_lane_size(operand->view.dtype);
        memset((char *)operand->lanes + (size_t)count * size, 0,
               (size_t)(KV_GROUP - count % KV_GROUP) * size);
    }
    operand->held_first = first;
    operand->held_count = count;
}

const void *kv_operand_read(kv_operand *operand, int64_t first, int64_t count) {
    if (holds(operand, first, count))
        return operand->lanes;
    const void *run = find_run(&operand->view, first, count);
    if (run && needs_no_copy(operand, count))
        return run;
    fill_lanes(operand, run, first, count);
    return operand->lanes;
}

void *kv_operand_target(kv_operand *operand, int64_t first, int64_t count) {
    void *run = needs_no_copy(operand, count) ? find_run(&operand->view, first, count) : NULL;
    return run ? run : operand->lanes;
}

void kv_operand_write(kv_operand *operand, int64_t first, int64_t count, const void *lanes) {
    kv_convert_function *narrow = operand->converter.narrow;
    void *run = find_run(&operand->view, first, count);
    if (run == lanes)
        return;
    if (narrow)
        narrow(lanes, count, run ? run : operand->packed);
    if (!narrow || !run)
        kv_view_scatter(&operand->view, first, count, narrow ? operand->packed : lanes);
}
