/* Subscripts, gathers and scatters. */
#include "daemon/definition/trace/builders.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>

static kv_term as_indices(kv_tracer *tracer, kv_value value) {
    kv_term indices = *KV_CALL(tracer, "tensor", value).term;
    if (kv_dtypes[indices.dtype].is_float || indices.dtype == KV_BOOL)
        kv_trace_fail(tracer, "indices must be integers, not %s%s", kv_dtypes[indices.dtype].name,
                      indices.dtype == KV_BOOL ? "; choose by a mask with where" : "");
    return indices;
}

/* One axis of a view, which indices are to move along. */
typedef struct {
    int64_t count, stride;
} indexed_axis;

/* Gives the view the indices' axes in place of its own, and the indices the view's shape. */
static indexed_axis spread_over(kv_tracer *tracer, kv_strided *view, int axis, kv_term *indices) {
    indexed_axis indexed = {view->extents[axis], view->strides[axis]};
    int rank = indices->view.rank;
    kv_remove_axis(view, axis);
    for (int i = axis; i < view->rank; i++)
        kv_insert_axis(tracer, &indices->view, indices->view.rank, 1, 0);
    for (int i = 0; i < rank; i++)
        kv_insert_axis(tracer, view, axis + i, indices->view.extents[i], 0);
    *indices = kv_broadcast_to(tracer, *indices, view);
    return indexed;
}

/* Gives the view the indices' shape, which may be smaller than its own as in PyTorch. */
static indexed_axis match_to(kv_tracer *tracer, kv_strided *view, int axis,
                             const kv_strided *indices) {
    indexed_axis indexed = {view->extents[axis], view->strides[axis]};
    bool fits = indices->rank == view->rank;
    for (int other = 0; fits && other < view->rank; other++)
        fits = other == axis || indices->extents[other] <= view->extents[other];
    if (!fits)
        kv_trace_fail(tracer, "indices of shape %s don't suit a tensor of shape %s",
                      kv_strided_format(indices).text, kv_strided_format(view).text);
    memcpy(view->extents, indices->extents, sizeof view->extents);
    view->strides[axis] = 0;
    return indexed;
}

static kv_value add_take(kv_tracer *tracer, kv_term x, kv_term indices, indexed_axis axis) {
    return kv_tensor_value(tracer, kv_add_node(tracer, (kv_node){KV_TAKE_NODE,
                                                                 x.view,
                                                                 2,
                                                                 {x, indices},
                                                                 x.dtype,
                                                                 .index_stride = axis.stride,
                                                                 .index_count = axis.count}));
}

kv_value kv_build_take(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]), indices = as_indices(tracer, args[1]);
    indexed_axis axis =
        spread_over(tracer, &x.view, kv_as_axis(tracer, args[2], x.view.rank), &indices);
    return add_take(tracer, x, indices, axis);
}

kv_value kv_build_gather(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]), indices = as_indices(tracer, args[2]);
    indexed_axis axis =
        match_to(tracer, &x.view, kv_as_axis(tracer, args[1], x.view.rank), &indices.view);
    return add_take(tracer, x, indices, axis);
}

static kv_value add_scatter(kv_tracer *tracer, kv_term x, kv_term indices, kv_term source,
                            kv_strided place, indexed_axis axis, int64_t terms) {
    kv_dtype dtype = kv_working_dtype(tracer, x.dtype);
    source = kv_broadcast_to(tracer, kv_cast(tracer, source, dtype), &place);
    return kv_tensor_value(tracer, kv_add_node(tracer, (kv_node){KV_FOLD_NODE,
                                                                 x.view,
                                                                 3,
                                                                 {x, source, indices},
                                                                 dtype,
                                                                 .errs = kv_dtypes[dtype].is_float,
                                                                 .terms = (double)terms,
                                                                 .place = place,
                                                                 .adds = true,
                                                                 .index_stride = axis.stride,
                                                                 .index_count = axis.count}));
}

kv_value kv_build_scatter_add(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]), indices = as_indices(tracer, args[2]),
            source = kv_as_tensor(tracer, args[3]);
    kv_strided place = kv_strided_packed(&x.view);
    int along = kv_as_axis(tracer, args[1], x.view.rank);
    indexed_axis axis = match_to(tracer, &place, along, &indices.view);
    for (int i = 0; source.view.rank == place.rank && i < place.rank; i++)
        source.view.extents[i] = kv_min(source.view.extents[i], place.extents[i]);
    return add_scatter(tracer, x, indices, source, place, axis, place.extents[along]);
}

kv_value kv_build_index_add(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]), indices = as_indices(tracer, args[2]);
    kv_strided place = kv_strided_packed(&x.view);
    int64_t terms = kv_strided_elements(&indices.view);
    indexed_axis axis =
        spread_over(tracer, &place, kv_as_axis(tracer, args[1], x.view.rank), &indices);
    return add_scatter(tracer, x, indices, kv_as_tensor(tracer, args[3]), place, axis, terms);
}

static int64_t slice_bound(kv_tracer *tracer, kv_value bound, int64_t length, int64_t step,
                           int64_t omitted) {
    if (bound.kind == KV_NONE_VALUE)
        return omitted;
    /* PyTorch writes "to the end" as the largest int64. */
    double number = kv_as_real(tracer, bound, "a slice's bound");
    int64_t at = number > (double)length    ? length
                 : number < (double)-length ? -length - 1
                                            : kv_as_whole(tracer, bound, "a slice's bound");
    return kv_max(kv_min(at < 0 ? at + length : at, length - (step < 0)), -(step < 0));
}

/* Python's rules. */
static void apply_slice(kv_tracer *tracer, kv_strided *view, int axis, const kv_value *parts) {
    int64_t length = view->extents[axis];
    int64_t step =
        parts[2].kind == KV_NONE_VALUE ? 1 : kv_as_whole(tracer, parts[2], "a slice's step");
    if (step == 0)
        kv_trace_fail(tracer, "a slice's step can't be 0");
    int64_t start = slice_bound(tracer, parts[0], length, step, step > 0 ? 0 : length - 1);
    int64_t stop = slice_bound(tracer, parts[1], length, step, step > 0 ? length : -1);
    int64_t count = kv_max((stop - start + step - (step > 0 ? 1 : -1)) / step, 0);
    view->extents[axis] = count;
    view->offset += count > 0 ? start * view->strides[axis] : 0;
    view->strides[axis] *= count > 1 ? step : 1;
}

static void apply_position(kv_tracer *tracer, kv_strided *view, int axis, kv_value position) {
    int64_t at = kv_as_whole(tracer, position, "a subscript"), length = view->extents[axis];
    if (at < -length || at >= length)
        kv_trace_fail(tracer, "the subscript %" PRId64 " is out of range for a length of %" PRId64,
                      at, length);
    view->offset += (at < 0 ? at + length : at) * view->strides[axis];
    kv_remove_axis(view, axis);
}

static kv_value index_list(kv_tracer *tracer, kv_value list, kv_value subscripts) {
    kv_strided view = {1, 0, {list.count}, {1}};
    kv_value items[KV_MAX_ITEMS];
    if (subscripts.count != 1)
        kv_trace_fail(tracer, "a list takes one subscript");
    if (subscripts.items->kind != KV_SLICE_VALUE) {
        apply_position(tracer, &view, 0, *subscripts.items);
        return list.items[view.offset];
    }
    apply_slice(tracer, &view, 0, subscripts.items->items);
    for (int i = 0; i < view.extents[0]; i++)
        items[i] = list.items[view.offset + i * view.strides[0]];
    return kv_list_value(tracer, items, (int)view.extents[0]);
}

/* Several tensors of indices act as one, on their axes merged. NumPy puts their shape where they
 * stood if they stood together, and else first. */
static kv_value take_together(kv_tracer *tracer, kv_term x, const kv_value *indices,
                              const int *axes, int count) {
    int first = axes[count - 1] - axes[0] == count - 1 ? axes[0] : 0;
    kv_value flat = indices[0];
    for (int i = 0; i < count; i++) {
        kv_move_axis(&x.view, axes[i], first + i);
        kv_value length = kv_whole_value(x.view.extents[first + i]);
        kv_value own =
            kv_tensor_value(tracer, kv_cast(tracer, as_indices(tracer, indices[i]), KV_INT64));
        /* A negative index counts from the end, and one out of range is undefined. */
        own = count > 1 ? KV_CALL(tracer, "take", KV_CALL(tracer, "arange", length), own) : own;
        flat = i ? KV_CALL(tracer, "add", KV_CALL(tracer, "mul", flat, length), own) : own;
    }
    kv_value merged = KV_CALL(tracer, "flatten", kv_tensor_value(tracer, x), kv_whole_value(first),
                              kv_whole_value(first + count - 1));
    return KV_CALL(tracer, "take", merged, flat, kv_whole_value(first));
}

static int count_consumed(const kv_value *subscripts, int count) {
    int consumed = 0;
    for (int i = 0; i < count; i++)
        consumed += subscripts[i].kind != KV_NONE_VALUE && subscripts[i].kind != KV_ELLIPSIS_VALUE;
    return consumed;
}

kv_value kv_build_index(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    if (args[0].kind == KV_LIST_VALUE)
        return index_list(tracer, args[0], args[1]);
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_value indices[KV_MAX_VIEW_RANK];
    int axes[KV_MAX_VIEW_RANK], tensors = 0,
                                spare = x.view.rank - count_consumed(args[1].items, args[1].count);
    if (spare < 0)
        kv_trace_fail(tracer, "there are too many subscripts for the shape %s",
                      kv_strided_format(&x.view).text);
    for (int i = 0, axis = 0; i < args[1].count; i++) {
        kv_value subscript = args[1].items[i];
        if (subscript.kind == KV_ELLIPSIS_VALUE) {
            axis += spare;
            spare = 0;
        } else if (subscript.kind == KV_NONE_VALUE) {
            kv_insert_axis(tracer, &x.view, axis++, 1, 0);
        } else if (subscript.kind == KV_SLICE_VALUE) {
            apply_slice(tracer, &x.view, axis++, subscript.items);
        } else if (subscript.kind == KV_TENSOR_VALUE || subscript.kind == KV_LIST_VALUE) {
            indices[tensors] = subscript;
            axes[tensors++] = axis++;
        } else {
            apply_position(tracer, &x.view, axis, subscript);
        }
    }
    return tensors ? take_together(tracer, x, indices, axes, tensors) : kv_tensor_value(tracer, x);
}
