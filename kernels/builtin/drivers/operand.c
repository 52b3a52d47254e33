#include "kernels/builtin/drivers/operand.h"

#include "kernels/builtin/drivers/transpose.h"
#include "kernels/tensor/promotion.h"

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

kv_layout kv_tensor_layout_moving(const DLTensor *tensor, int64_t axis, int place) {
    kv_layout layout = {.shape.rank = tensor->ndim};
    axis += axis < 0 ? tensor->ndim : 0;
    for (int to = 0; to < tensor->ndim; to++) {
        int other = to - (to > place);
        int64_t from = to == place ? axis : other + (other >= axis);
        layout.shape.extents[to] = tensor->shape[from];
        layout.strides[to] = tensor->strides[from];
    }
    return layout;
}

void kv_operand_forgo_conversion(kv_operand *operand) {
    operand->converter = (kv_converter){0};
    operand->lane_size = kv_dtypes[operand->view.dtype].size;
}

void kv_operand_open(kv_operand *operand, const kv_kernel_task *task, const DLTensor *tensor,
                     const kv_layout *layout) {
    kv_dtype dtype = kv_tensor_dtype(tensor);
    operand->view = (kv_view){dtype, kv_layout_coalesce(layout), tensor->data};
    operand->converter = task->set->converters[dtype];
    operand->lane_size = kv_lane_size(dtype);
    if (task->on_halves)
        kv_operand_forgo_conversion(operand);
    operand->cast.kernel = NULL;
    operand->held_first = operand->held_count = operand->first = 0;
    operand->end = INT64_MAX;
    operand->stage = NULL;
}

void kv_operand_open_whole(kv_operand *operand, const kv_kernel_task *task,
                           const DLTensor *tensor) {
    kv_layout layout = kv_tensor_layout(tensor);
    kv_operand_open(operand, task, tensor, &layout);
}

/* Widening to the same lanes is all that a dtype needs if the task's holds its values. */
void kv_operand_promote(kv_operand *operand, const kv_kernel_task *task) {
    kv_dtype own = operand->view.dtype;
    if (!kv_share_lanes(own, task->dtype) || kv_dtype_promote(own, task->dtype) != task->dtype)
        operand->cast = kv_task_cast_for(task, own);
}

static size_t bytes_of(const kv_operand *operand, int64_t count) {
    return (size_t)count * kv_dtypes[operand->view.dtype].size;
}

/* Without memory for the copy, the tensor is walked where it lies. */
void kv_operand_begin(kv_operand *operand, int64_t first, int64_t count, bool is_output) {
    operand->first = first;
    operand->end = first + count;
    if (count <= 0 || count > MAX_STAGED || !kv_view_is_transposed(&operand->view))
        return;
    operand->stage = malloc(bytes_of(operand, count));
    if (operand->stage && !is_output)
        kv_view_copy_transposed(&operand->view, first, count, operand->stage, false);
}

void kv_operand_finish(kv_operand *operand, bool is_output) {
    if (operand->stage && is_output)
        kv_view_copy_transposed(&operand->view, operand->first, operand->end - operand->first,
                                operand->stage, true);
    free(operand->stage);
    operand->stage = NULL;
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
        return (run){operand->stage + bytes_of(operand, first - operand->first),
                     operand->end - first};
    if (view->layout.strides[last] != 1)
        return (run){NULL, 0};
    if (last == 0)
        return (run){(char *)view->storage + bytes_of(operand, first), length - first};
    return (run){kv_view_element(view, first), length - first % length};
}

const void *kv_operand_stored(const kv_operand *operand, int64_t first, int64_t count) {
    run source = run_from(operand, first);
    return source.count >= count ? source.data : NULL;
}

static bool holds(const kv_operand *operand, int64_t first, int64_t count) {
    const kv_layout *layout = &operand->view.layout;
    bool is_constant = layout->shape.rank == 1 && layout->strides[0] == 0;
    return count <= operand->held_count && (first == operand->held_first || is_constant);
}

/* Narrowing the cast and widening it again leaves what its dtype would have stored. */
static void cast_lanes(kv_operand *operand, int64_t count) {
    const kv_kernel_task *cast = &operand->cast;
    kv_kernel_block block = {cast, {operand->lanes}, operand->packed, .count = count};
    kv_task_block_function(cast)(&block);
    kv_converter converter = cast->set->converters[cast->output_dtype];
    if (converter.narrow) {
        converter.narrow(operand->packed, count, operand->lanes);
        converter.widen(operand->lanes, count, operand->packed);
    }
    memcpy(operand->lanes, operand->packed, (size_t)count * kv_lane_size(cast->output_dtype));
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
    if (operand->cast.kernel)
        cast_lanes(operand, kv_round_up(count, KV_GROUP));
    operand->held_first = first;
    operand->held_count = count;
}

/* Padding is never read from past `end`, where another part may be writing in place. */
const void *kv_operand_read(kv_operand *operand, int64_t first, int64_t count) {
    if (holds(operand, first, count))
        return operand->lanes;
    run source = run_from(operand, first);
    bool is_stored_as_lanes = !operand->converter.widen && !operand->cast.kernel;
    if (is_stored_as_lanes &&
        kv_min(source.count, operand->end - first) >= kv_round_up(count, KV_GROUP))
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

void kv_operand_load(kv_operand *operand, int64_t first, int64_t count, void *lanes) {
    kv_convert_function *widen = operand->cast.kernel ? NULL : operand->converter.widen;
    for (int64_t at = 0; at < count; at += KV_CHUNK) {
        int64_t length = kv_min(KV_CHUNK, count - at);
        char *to = (char *)lanes + (size_t)at * operand->lane_size;
        run source = widen ? run_from(operand, first + at) : (run){0};
        if (widen && source.count >= length)
            widen(source.data, length, to);
        else
            memcpy(to, kv_operand_read(operand, first + at, length),
                   (size_t)length * operand->lane_size);
    }
}

void kv_operand_store(kv_operand *operand, int64_t first, int64_t count, const void *lanes) {
    for (int64_t at = 0; at < count; at += KV_CHUNK)
        kv_operand_write(operand, first + at, kv_min(KV_CHUNK, count - at),
                         (const char *)lanes + (size_t)at * operand->lane_size);
}

void kv_operand_write_real(kv_operand *operand, int64_t index, double value) {
    float narrow = (float)value;
    kv_operand_write(operand, index, 1, operand->lane_size == 8 ? (void *)&value : &narrow);
}

int64_t kv_tensor_index_at(const DLTensor *vector, int64_t index) {
    int64_t position = index * vector->strides[0];
    return vector->dtype.bits == 64 ? ((const int64_t *)vector->data)[position]
                                    : ((const int32_t *)vector->data)[position];
}
