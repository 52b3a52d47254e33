/* Primitives that rearrange elements. */
#include "daemon/definition/trace/builders.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>

/* reshape(x, 2, 3) and reshape(x, [2, 3]) are one call. */
static kv_value unwrapped(kv_value gathered) {
    return gathered.count == 1 && gathered.items->kind == KV_LIST_VALUE ? *gathered.items
                                                                        : gathered;
}

static int64_t positive(kv_tracer *tracer, kv_value value, const char *what) {
    int64_t number = kv_as_whole(tracer, value, what);
    if (number < 1 || number > INT32_MAX)
        kv_trace_fail(tracer, "%s must be from 1 to 2^31, not %" PRId64, what, number);
    return number;
}

kv_value kv_build_reshape(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_strided shape = kv_as_wholes(tracer, unwrapped(args[1]), "shape");
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.extents[axis] == -1) {
            shape.extents[axis] = 1;
            kv_check_extents(tracer, &shape);
            shape.extents[axis] =
                kv_strided_elements(&x.view) / kv_max(kv_strided_elements(&shape), 1);
        }
    return kv_tensor_value(tracer, kv_reshape(tracer, x, &shape));
}

kv_value kv_build_flatten(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_strided shape = x.view.rank ? x.view : (kv_strided){1, 0, {1}, {1}};
    int start = kv_as_axis(tracer, args[1], shape.rank);
    for (int end = kv_as_axis(tracer, args[2], shape.rank); end > start; end--) {
        shape.extents[start] *= shape.extents[end];
        kv_remove_axis(&shape, end);
    }
    return kv_tensor_value(tracer, kv_reshape(tracer, x, &shape));
}

/* No axes reverse them all, and a list orders them. Two numbers swap two, save for permute. */
kv_value kv_build_transpose(kv_tracer *tracer, const kv_value *args, int variant) {
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_value axes = unwrapped(args[1]);
    kv_strided old = x.view;
    int order[KV_MAX_VIEW_RANK];
    for (int axis = 0; axis < old.rank; axis++)
        order[axis] = axes.count ? axis : old.rank - 1 - axis;
    if (args[1].count == 2 && !variant) {
        int a = kv_as_axis(tracer, axes.items[0], old.rank),
            b = kv_as_axis(tracer, axes.items[1], old.rank);
        order[a] = b;
        order[b] = a;
    } else if (axes.count) {
        if (axes.count != old.rank || kv_as_axes(tracer, axes, old.rank) != (1U << old.rank) - 1)
            kv_trace_fail(tracer, "axes must name each of the %d axes once", old.rank);
        for (int axis = 0; axis < old.rank; axis++)
            order[axis] = kv_as_axis(tracer, axes.items[axis], old.rank);
    }
    for (int axis = 0; axis < old.rank; axis++) {
        x.view.extents[axis] = old.extents[order[axis]];
        x.view.strides[axis] = old.strides[order[axis]];
    }
    return kv_tensor_value(tracer, x);
}

kv_value kv_build_moveaxis(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_move_axis(&x.view, kv_as_axis(tracer, args[1], x.view.rank),
                 kv_as_axis(tracer, args[2], x.view.rank));
    return kv_tensor_value(tracer, x);
}

kv_value kv_build_expand_dims(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_insert_axis(tracer, &x.view, kv_as_axis(tracer, args[1], x.view.rank + 1), 1, 0);
    return kv_tensor_value(tracer, x);
}

kv_value kv_build_squeeze(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    unsigned axes = kv_as_axes(tracer, args[1], x.view.rank);
    for (int axis = x.view.rank - 1; axis >= 0; axis--)
        if (axes >> axis & 1 && x.view.extents[axis] == 1)
            kv_remove_axis(&x.view, axis);
    return kv_tensor_value(tracer, x);
}

/* An extent of -1 stays as it is. */
/* Each repeat of an element may get a rounded gradient of its own before they are added up, as the
 * shared heads of attention do. Only a node's elements have one, so a view is made into a node. */
static kv_value keep_repeats_apart(kv_tracer *tracer, kv_term x, kv_term repeated) {
    bool is_copied = tracer->differentiates && KV_FLOATS >> x.dtype & 1 &&
                     kv_dtypes[x.dtype].size == 2 && repeated.node == x.node &&
                     kv_strided_elements(&repeated.view) > kv_strided_elements(&x.view);
    return kv_tensor_value(tracer, is_copied ? kv_copy_term(tracer, repeated, x.dtype) : repeated);
}

kv_value kv_build_broadcast_to(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_strided shape = kv_as_wholes(tracer, unwrapped(args[1]), "shape");
    for (int i = 1; i <= shape.rank && i <= x.view.rank; i++)
        if (shape.extents[shape.rank - i] == -1)
            shape.extents[shape.rank - i] = x.view.extents[x.view.rank - i];
    return keep_repeats_apart(tracer, x, kv_broadcast_to(tracer, x, &shape));
}

kv_value kv_build_flip(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    unsigned axes = kv_as_axes(tracer, args[1], x.view.rank);
    for (int axis = 0; axis < x.view.rank; axis++)
        if (axes >> axis & 1 && x.view.extents[axis] > 1) {
            x.view.offset += (x.view.extents[axis] - 1) * x.view.strides[axis];
            x.view.strides[axis] *= -1;
        }
    return kv_tensor_value(tracer, x);
}

/* The axis counts windows, and a new last one runs within each. */
kv_value kv_build_unfold(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    int axis = kv_as_axis(tracer, args[1], x.view.rank);
    int64_t size = positive(tracer, args[2], "a window's size"),
            step = positive(tracer, args[3], "stride");
    int64_t dilation = positive(tracer, args[4], "dilation"), span = dilation * (size - 1) + 1;
    int64_t length = x.view.extents[axis], stride = x.view.strides[axis];
    if (span > length)
        kv_trace_fail(tracer, "a window of %" PRId64 " doesn't fit an axis of %" PRId64, span,
                      length);
    x.view.extents[axis] = (length - span) / step + 1;
    x.view.strides[axis] = stride * kv_min(step, length);
    kv_insert_axis(tracer, &x.view, x.view.rank, size, stride * kv_min(dilation, length));
    return kv_tensor_value(tracer, x);
}

kv_value kv_build_diagonal(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_strided *view = &x.view;
    int64_t offset = kv_as_whole(tracer, args[1], "offset"), down = kv_max(-offset, 0),
            across = kv_max(offset, 0);
    int a = kv_as_axis(tracer, args[2], view->rank), b = kv_as_axis(tracer, args[3], view->rank);
    if (a == b)
        kv_trace_fail(tracer, "a diagonal needs two different axes");
    int64_t length = kv_max(kv_min(view->extents[a] - down, view->extents[b] - across), 0);
    int64_t stride = view->strides[a] + view->strides[b];
    view->offset += length > 0 ? down * view->strides[a] + across * view->strides[b] : 0;
    kv_remove_axis(view, (int)kv_max(a, b));
    kv_remove_axis(view, (int)kv_min(a, b));
    kv_insert_axis(tracer, view, view->rank, length, stride);
    return kv_tensor_value(tracer, x);
}

static kv_term repeat_axis(kv_tracer *tracer, kv_term x, int axis, int64_t times,
                           bool each_element) {
    kv_strided shape = x.view;
    kv_insert_axis(tracer, &x.view, axis + each_element, times, 0);
    shape.extents[axis] *= times;
    return kv_reshape(tracer, x, &shape);
}

kv_value kv_build_repeat(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    return keep_repeats_apart(tracer, x,
                              repeat_axis(tracer, x, kv_as_axis(tracer, args[2], x.view.rank),
                                          kv_as_whole(tracer, args[1], "repeats"), true));
}

kv_value kv_build_tile(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_strided times = kv_as_wholes(tracer, unwrapped(args[1]), "repeats");
    while (x.view.rank < times.rank)
        kv_insert_axis(tracer, &x.view, 0, 1, 0);
    for (int i = 1; i <= times.rank; i++)
        x = repeat_axis(tracer, x, x.view.rank - i, times.extents[times.rank - i], false);
    return kv_tensor_value(tracer, x);
}

static kv_strided joined_shape(kv_tracer *tracer, const kv_term *parts, int count, int axis) {
    kv_strided shape = parts[0].view;
    for (int i = 1; i < count; i++) {
        bool agrees = parts[i].view.rank == shape.rank;
        for (int other = 0; agrees && other < shape.rank; other++)
            agrees = other == axis || parts[i].view.extents[other] == shape.extents[other];
        if (!agrees)
            kv_trace_fail(tracer, "the shapes %s and %s can't be joined along axis %d",
                          kv_strided_format(&parts[0].view).text,
                          kv_strided_format(&parts[i].view).text, axis);
        shape.extents[axis] += parts[i].view.extents[axis];
    }
    return shape;
}

/* The variant stacks along a new axis. */
kv_value kv_build_concat(kv_tracer *tracer, const kv_value *args, int variant) {
    if (args[0].kind != KV_LIST_VALUE || args[0].count < 1)
        kv_trace_fail(tracer, "tensors must be a list, as in concat([a, b], axis=-1)");
    int count = args[0].count;
    kv_dtype dtype = kv_common_dtype(tracer, args[0].items, count);
    kv_term parts[KV_MAX_ITEMS];
    for (int i = 0; i < count; i++) {
        kv_value part =
            variant ? KV_CALL(tracer, "expand_dims", args[0].items[i], args[1]) : args[0].items[i];
        parts[i] = kv_cast(tracer, kv_as_tensor(tracer, part), dtype);
    }
    int axis = kv_as_axis(tracer, args[1], parts[0].view.rank);
    kv_strided shape = joined_shape(tracer, parts, count, axis), place = kv_strided_packed(&shape);
    kv_term joined = kv_broadcast_to(tracer, kv_constant(tracer, 0, dtype), &shape);
    for (int i = 0; i < count; i++) {
        place.extents[axis] = parts[i].view.extents[axis];
        joined = kv_fold(tracer, joined, parts[i], place, 0);
        place.offset += place.extents[axis] * place.strides[axis];
    }
    return kv_tensor_value(tracer, joined);
}

/* Into that many equal parts, or before each of a list of positions. */
kv_value kv_build_split(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    int axis = kv_as_axis(tracer, args[2], x.view.rank);
    bool is_listed = args[1].kind == KV_LIST_VALUE;
    int64_t length = x.view.extents[axis],
            count = is_listed ? args[1].count + 1 : positive(tracer, args[1], "sections");
    if (count > KV_MAX_ITEMS || (!is_listed && length % count != 0))
        kv_trace_fail(tracer, "an axis of %" PRId64 " can't be split into %" PRId64 " parts",
                      length, count);
    kv_value parts[KV_MAX_ITEMS];
    for (int64_t i = 0, start = 0; i < count; i++) {
        int64_t end = i == count - 1 ? length
                      : is_listed    ? kv_as_whole(tracer, args[1].items[i], "sections")
                                     : start + length / count;
        kv_term part = x;
        end = kv_min(end < 0 ? kv_max(end + length, 0) : end, length);
        if (end < start)
            kv_trace_fail(tracer,
                          "a list of sections holds the positions to cut at, which must rise");
        part.view.extents[axis] = end - start;
        part.view.offset += start * x.view.strides[axis];
        parts[i] = kv_tensor_value(tracer, part);
        start += part.view.extents[axis];
    }
    return kv_list_value(tracer, parts, (int)count);
}

kv_value kv_build_unbind(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_value parts =
        KV_CALL(tracer, "split", args[0], KV_CALL(tracer, "shape", args[0], args[1]), args[1]);
    kv_value slices[KV_MAX_ITEMS];
    for (int i = 0; i < parts.count; i++)
        slices[i] = KV_CALL(tracer, "squeeze", parts.items[i], args[1]);
    return kv_list_value(tracer, slices, parts.count);
}

static kv_value pad_from_edges(kv_tracer *tracer, kv_value x, int axis, const int64_t *widths,
                               const char *mode) {
    int64_t length = x.term->view.extents[axis];
    kv_value last = kv_whole_value(length - 1);
    kv_value at =
        kv_tensor_value(tracer, kv_ramp(tracer, -widths[0], length + widths[0] + widths[1]));
    if (length == 0)
        kv_trace_fail(tracer, "an empty axis has no edge to pad from");
    if (kv_words_contain("edge replicate", mode))
        at = KV_CALL(tracer, "clamp", at, kv_whole_value(0), last);
    else if (kv_words_contain("wrap circular", mode))
        at = KV_CALL(tracer, "remainder", at, kv_whole_value(length));
    else if (strcmp(mode, "reflect") != 0)
        kv_trace_fail(tracer, "mode must be 'constant', 'reflect', 'edge' or 'wrap', not '%.40s'",
                      mode);
    else if (kv_max(widths[0], widths[1]) >= length)
        kv_trace_fail(tracer, "an axis of %" PRId64 " is too short to reflect that far", length);
    else
        at = KV_CALL(
            tracer, "sub", last,
            KV_CALL(tracer, "abs", KV_CALL(tracer, "sub", last, KV_CALL(tracer, "abs", at))));
    return KV_CALL(tracer, "take", x, at, kv_whole_value(axis));
}

/* `widths` is a [before, after] for each of the last axes; or one of those, or a number, for all.
 */
kv_value kv_build_pad(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    bool each =
        args[1].kind == KV_LIST_VALUE && args[1].count > 0 && args[1].items->kind == KV_LIST_VALUE;
    int first = each ? x.view.rank - args[1].count : 0;
    int64_t widths[KV_MAX_VIEW_RANK][2] = {{0}};
    for (int axis = first; axis < x.view.rank; axis++) {
        kv_strided pair =
            kv_as_wholes(tracer, each ? args[1].items[axis - first] : args[1], "widths");
        if (first < 0 || pair.rank < 1 || pair.rank > 2)
            kv_trace_fail(tracer, "widths must have a [before, after] for each axis, as in NumPy");
        widths[axis][0] = pair.extents[0];
        widths[axis][1] = pair.extents[pair.rank - 1];
    }
    const char *mode = args[3].kind == KV_TEXT_VALUE ? args[3].text : "";
    if (strcmp(mode, "constant") == 0)
        return kv_tensor_value(tracer,
                               kv_pad(tracer, x, widths, kv_as_real(tracer, args[2], "value")));
    kv_value padded = kv_tensor_value(tracer, x);
    for (int axis = 0; axis < x.view.rank; axis++)
        if (widths[axis][0] || widths[axis][1])
            padded = pad_from_edges(tracer, padded, axis, widths[axis], mode);
    return padded;
}
