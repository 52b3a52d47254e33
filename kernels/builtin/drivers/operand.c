#include "kernels/builtin/drivers/operand.h"

#include "kernels/builtin/drivers/transpose.h"

#include <stdlib.h>

enum { MAX_STAGED = 2 * KV_PART_SIZE };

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
    operand->converter = task->on_halves ? (kv_converter){0} : task->converters[dtype];
    operand->lane_size = task->on_halves ? kv_dtypes[dtype].size : kv_lane_size(dtype);
    operand->held_first = operand->held_count = 0;
    operand->stage = NULL;
}

static size_t bytes_of(const kv_operand *operand, int64_t count) {
    return (size_t)count * kv_dtypes[operand->view.dtype].size;
}

/* Without memory for the copy, the tensor is walked where it lies. */
void kv_operand_begin(kv_operand *operand, int64_t first, int64_t count, bool is_output) {
    if (count <= 0 || count > MAX_STAGED || !kv_view_is_transposed(&operand->view))
        return;
    operand->stage = malloc(bytes_of(operand, count));
    operand->stage_first = first;
    operand->stage_count = count;
    if (operand->stage && !is_output)
        kv_view_copy_transposed(&operand->view, first, count, operand->stage, false);
}

void kv_operand_finish(kv_operand *operand, bool is_output) {
    if (operand->stage && is_output)
        kv_view_copy_transposed(&operand->view, operand->stage_first, operand->stage_count,
                                operand->stage, true);
    free(operand->stage);
}

/* The elements from one on that are neighbours in memory. */
typedef struct {
    void *data;
    int64_t count;
} run;

KV_INLINE run run_from(const kv_operand *operand, int64_t first) {
    const kv_view *view = &operand->view;
    int last = view->layout.shape.rank - 1;
    int64_t length = view->layout.shape.extents[last];
    if (operand->stage)
        return (run){operand->stage + bytes_of(operand, first - operand->stage_first),
                     operand->stage_first + operand->stage_count - first};
    if (view->layout.strides[last] != 1)
        return (run){NULL, 0};
    if (last == 0)
        return (run){(char *)view->storage + bytes_of(operand, first), length - first};
    return (run){kv_view_element(view, first), length - first % length};
}

static bool holds(const kv_operand *operand, int64_t first, int64_t count) {
    const kv_layout *layout = &operand->view.layout;
    bool is_constant = layout->shape.rank == 1 && layout->strides[0] == 0;
    return count <= operand->held_count && (first == operand->held_first || is_constant);
}

/* `packed` is where the elements lie together, or NULL. */
static void fill_lanes(kv_operand *operand, const void *packed, int64_t first, int64_t count) {
    kv_convert_function *widen = operand->converter.widen;
    if (!packed)
        kv_view_gather(&operand->view, first, count, widen ? operand->packed : operand->lanes);
    if (widen)
        widen(packed ? packed : operand->packed, count, operand->lanes);
    else if (packed)
        memcpy(operand->lanes, packed, bytes_of(operand, count));
    if (count % KV_GROUP)
        memset((char *)operand->lanes + (size_t)count * operand->lane_size, 0,
               (size_t)(KV_GROUP - count % KV_GROUP) * operand->lane_size);
    operand->held_first = first;
    operand->held_count = count;
}

const void *kv_operand_read(kv_operand *operand, int64_t first, int64_t count) {
    if (holds(operand, first, count))
        return operand->lanes;
    run source = run_from(operand, first);
    if (!operand->converter.widen && source.count >= kv_round_up(count, KV_GROUP))
        return source.data;
    fill_lanes(operand, source.count >= count ? source.data : NULL, first, count);
    return operand->lanes;
}

void *kv_operand_target(kv_operand *operand, int64_t first, int64_t count) {
    if (operand->converter.narrow || count % KV_GROUP)
        return operand->lanes;
    run target = run_from(operand, first);
    return target.count >= count ? target.data : operand->lanes;
}

void kv_operand_write(kv_operand *operand, int64_t first, int64_t count, const void *lanes) {
    kv_convert_function *narrow = operand->converter.narrow;
    run target = run_from(operand, first);
    bool fits = target.data && target.count >= count;
    if (narrow)
        narrow(lanes, count, fits ? target.data : operand->packed);
    else if (fits && target.data != lanes)
        memcpy(target.data, lanes, bytes_of(operand, count));
    if (!fits)
        kv_view_scatter(&operand->view, first, count, narrow ? operand->packed : lanes);
}
