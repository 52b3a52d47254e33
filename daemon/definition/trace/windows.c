/* Convolutions and pools, as PyTorch defines them. A window is a view, so none is copied. */
#include "daemon/definition/trace/builders.h"
#include "daemon/definition/trace/contraction.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_AXES = 3 };

/* A number for each spatial axis. */
typedef struct {
    int64_t at[MOST_AXES];
} spatial;

typedef struct {
    int axes;
    spatial size, stride, dilation, before, after;
} window;

static spatial as_spatial(kv_tracer *tracer, kv_value value, int axes, int64_t least,
                          const char *what) {
    kv_strided listed = kv_as_wholes(tracer, value, what);
    spatial each = {0};
    for (int i = 0; i < axes; i++) {
        each.at[i] = listed.extents[listed.rank == 1 ? 0 : i];
        if ((listed.rank != 1 && listed.rank != axes) || each.at[i] < least || each.at[i] > 1 << 20)
            kv_trace_fail(tracer, "%s must be one number or %d, each from %" PRId64 " to 2^20",
                          what, axes, least);
    }
    return each;
}

static int64_t span_of(const window *shape, int i) {
    return shape->dilation.at[i] * (shape->size.at[i] - 1) + 1;
}

static void set_padding(kv_tracer *tracer, window *shape, kv_value padding) {
    bool is_same = padding.kind == KV_TEXT_VALUE && strcmp(padding.text, "same") == 0;
    if (!is_same && !(padding.kind == KV_TEXT_VALUE && strcmp(padding.text, "valid") == 0))
        shape->before = shape->after = as_spatial(tracer, padding, shape->axes, 0, "padding");
    for (int i = 0; is_same && i < shape->axes; i++) {
        shape->before.at[i] = (span_of(shape, i) - 1) / 2;
        shape->after.at[i] = span_of(shape, i) / 2;
    }
}

static kv_term pad_spatial(kv_tracer *tracer, kv_term x, const window *shape, int sign,
                           double value) {
    int64_t widths[KV_MAX_VIEW_RANK][2] = {{0}};
    for (int i = 0; i < shape->axes; i++) {
        widths[x.view.rank - shape->axes + i][0] = sign * shape->before.at[i];
        widths[x.view.rank - shape->axes + i][1] = sign * shape->after.at[i];
    }
    return kv_pad(tracer, x, widths, value);
}

/* The spatial axes count windows, and as many new ones run within each. */
static kv_value unfold(kv_tracer *tracer, kv_term x, const window *shape) {
    kv_value windows = kv_tensor_value(tracer, x);
    for (int i = 0; i < shape->axes; i++)
        windows = KV_CALL(tracer, "unfold", windows, kv_whole_value(x.view.rank - shape->axes + i),
                          kv_whole_value(shape->size.at[i]), kv_whole_value(shape->stride.at[i]),
                          kv_whole_value(shape->dilation.at[i]));
    return windows;
}

/* Splits an axis into [groups, the rest]. */
static kv_term group(kv_tracer *tracer, kv_term x, int axis, int64_t groups) {
    if (groups < 1 || x.view.extents[axis] % groups != 0)
        kv_trace_fail(tracer, "%" PRId64 " channels don't divide into %" PRId64 " groups",
                      x.view.extents[axis], groups);
    x.view.extents[axis] /= groups;
    kv_insert_axis(tracer, &x.view, axis, groups, x.view.extents[axis] * x.view.strides[axis]);
    return x;
}

/* After the leading labels come that many of the positions "xyz", and of the window's "uvw". */
static kv_labelled label(kv_term term, const char *leading, int positions, int offsets) {
    kv_labelled labelled = {.term = term};
    snprintf(labelled.labels, sizeof labelled.labels, "%s%.*s%.*s", leading, positions, "xyz",
             offsets, "uvw");
    return labelled;
}

static window filter_window(kv_tracer *tracer, const kv_term *x, const kv_term *weight, int axes,
                            int64_t channels) {
    window shape = {.axes = axes};
    if (x->view.rank != axes + 2 || weight->view.rank != axes + 2 || x->view.extents[1] != channels)
        kv_trace_fail(tracer, "an input of shape %s doesn't suit a weight of shape %s over %d axes",
                      kv_strided_format(&x->view).text, kv_strided_format(&weight->view).text,
                      axes);
    for (int i = 0; i < axes; i++)
        shape.size.at[i] =
            as_spatial(tracer, kv_whole_value(weight->view.extents[2 + i]), 1, 1, "a filter's size")
                .at[0];
    return shape;
}

/* From [batch, groups, channels, ...]. A kernel may round before it adds the bias. */
static kv_value finish_convolution(kv_tracer *tracer, kv_term grouped, kv_value bias) {
    kv_value y = KV_CALL(tracer, "flatten", kv_tensor_value(tracer, grouped), kv_whole_value(1),
                         kv_whole_value(2));
    if (bias.kind == KV_NONE_VALUE)
        return y;
    kv_term each = kv_as_tensor(tracer, bias);
    while (each.view.rank < y.term->view.rank - 1)
        kv_insert_axis(tracer, &each.view, each.view.rank, 1, 0);
    return KV_CALL(tracer, "add", y, kv_tensor_value(tracer, each));
}

static int64_t as_groups(kv_tracer *tracer, kv_value groups) {
    return as_spatial(tracer, groups, 1, 1, "groups").at[0];
}

kv_value kv_build_conv(kv_tracer *tracer, const kv_value *args, int axes) {
    kv_term x = kv_as_tensor(tracer, args[0]), weight = kv_as_tensor(tracer, args[1]);
    int64_t groups = as_groups(tracer, args[6]);
    window shape = filter_window(tracer, &x, &weight, axes,
                                 kv_min(weight.view.extents[1], INT32_MAX) * groups);
    shape.stride = as_spatial(tracer, args[3], axes, 1, "stride");
    shape.dilation = as_spatial(tracer, args[5], axes, 1, "dilation");
    set_padding(tracer, &shape, args[4]);
    kv_term windows = group(
        tracer, *unfold(tracer, pad_spatial(tracer, x, &shape, 1, 0), &shape).term, 1, groups);
    weight = group(tracer, weight, 0, groups);
    kv_insert_axis(tracer, &weight.view, 0, 1, 0);
    kv_labelled y = kv_contract(tracer, label(weight, "ngoc", 0, axes),
                                label(windows, "ngc", axes, axes), "ngoxyz", 1);
    return finish_convolution(tracer, y.term, args[2]);
}

/* Each input position spreads a filter over the output, and those that overlap add up. */
kv_value kv_build_conv_transpose(kv_tracer *tracer, const kv_value *args, int axes) {
    kv_term x = kv_as_tensor(tracer, args[0]), weight = kv_as_tensor(tracer, args[1]);
    int64_t groups = as_groups(tracer, args[6]);
    window shape = filter_window(tracer, &x, &weight, axes, weight.view.extents[0]);
    spatial extra = as_spatial(tracer, args[5], axes, 0, "output_padding");
    shape.stride = as_spatial(tracer, args[3], axes, 1, "stride");
    shape.dilation = as_spatial(tracer, args[7], axes, 1, "dilation");
    shape.before = shape.after = as_spatial(tracer, args[4], axes, 0, "padding");
    double overlaps = 1;
    for (int i = 0; i < axes; i++)
        overlaps *= (double)shape.size.at[i];
    kv_dtype dtype = kv_working_dtype(tracer, kv_common_dtype(tracer, args, 2));
    bool was_wide = tracer->is_wide;
    tracer->is_wide = true;
    weight = group(tracer, weight, 0, groups);
    kv_insert_axis(tracer, &weight.view, 0, 1, 0);
    kv_term parts =
        kv_contract(tracer, label(weight, "ngco", 0, axes),
                    label(group(tracer, x, 1, groups), "ngc", axes, 0), "ngouvwxyz", overlaps)
            .term;
    tracer->is_wide = was_wide;

    kv_strided whole = kv_strided_axes(&parts.view, 0, 3 + axes), place = parts.view;
    for (int i = 0; i < axes; i++)
        whole.extents[3 + i] = (kv_min(x.view.extents[2 + i], INT32_MAX) - 1) * shape.stride.at[i] +
                               span_of(&shape, i) + extra.at[i];
    kv_term zeros = kv_broadcast_to(tracer, kv_constant(tracer, 0, parts.dtype), &whole);
    whole = kv_strided_packed(&whole);
    memcpy(place.strides, whole.strides, 3 * sizeof *place.strides);
    for (int i = 0; i < axes; i++) {
        place.strides[3 + i] =
            whole.strides[3 + i] * kv_min(shape.dilation.at[i], whole.extents[3 + i]);
        place.strides[3 + axes + i] =
            whole.strides[3 + i] * kv_min(shape.stride.at[i], whole.extents[3 + i]);
    }
    kv_term y = pad_spatial(tracer, kv_fold(tracer, zeros, parts, place, overlaps), &shape, -1, 0);
    return finish_convolution(
        tracer, kv_cast(tracer, y, kv_dtypes[dtype].is_float ? dtype : y.dtype), args[2]);
}

static window pool_window(kv_tracer *tracer, const kv_value *args, int axes, kv_value dilation) {
    window shape = {axes, .size = as_spatial(tracer, args[1], axes, 1, "kernel_size")};
    bool has_stride =
        args[2].kind != KV_NONE_VALUE && !(args[2].kind == KV_LIST_VALUE && args[2].count == 0);
    shape.stride = has_stride ? as_spatial(tracer, args[2], axes, 1, "stride") : shape.size;
    shape.dilation = as_spatial(tracer, dilation, axes, 1, "dilation");
    set_padding(tracer, &shape, args[3]);
    if (kv_as_tensor(tracer, args[0]).view.rank < axes)
        kv_trace_fail(tracer, "a pool over %d axes needs a tensor that has them", axes);
    return shape;
}

/* The padding that ceil_mode adds for a last window, which must start before the usual padding. */
static window overhang_of(kv_tracer *tracer, const kv_term *x, const window *shape,
                          kv_value ceil_mode) {
    window overhang = {.axes = shape->axes};
    for (int i = 0; kv_as_flag(tracer, ceil_mode, "ceil_mode") && i < shape->axes; i++) {
        int64_t start_limit = x->view.extents[x->view.rank - shape->axes + i] + shape->before.at[i];
        int64_t room = start_limit + shape->after.at[i] - span_of(shape, i);
        int64_t last = kv_divide_up(room, shape->stride.at[i]) * shape->stride.at[i];
        overhang.after.at[i] = last < start_limit ? last - room : 0;
    }
    return overhang;
}

static kv_value pool(kv_tracer *tracer, const char *reduction, kv_term padded,
                     const window *shape) {
    kv_value within[MOST_AXES];
    for (int i = 0; i < shape->axes; i++)
        within[i] = kv_whole_value(-1 - i);
    return KV_CALL(tracer, reduction, unfold(tracer, padded, shape),
                   kv_list_value(tracer, within, shape->axes));
}

kv_value kv_build_max_pool(kv_tracer *tracer, const kv_value *args, int axes) {
    window shape = pool_window(tracer, args, axes, args[4]);
    kv_term x = kv_as_tensor(tracer, args[0]);
    window overhang = overhang_of(tracer, &x, &shape, args[5]);
    double least =
        kv_dtypes[x.dtype].is_float ? -INFINITY : fmax((double)kv_dtypes[x.dtype].min, -0x1p52);
    return pool(tracer, "amax",
                pad_spatial(tracer, pad_spatial(tracer, x, &shape, 1, least), &overhang, 1, least),
                &shape);
}

static kv_value mean_of(kv_tracer *tracer, kv_value sums, kv_value counts, kv_dtype dtype) {
    kv_term means = *KV_CALL(tracer, "true_divide", sums, counts).term;
    return kv_tensor_value(
        tracer, kv_cast(tracer, means,
                        kv_dtypes[dtype].is_float ? kv_working_dtype(tracer, dtype) : means.dtype));
}

/* The divisor is the same pool over ones. */
kv_value kv_build_avg_pool(kv_tracer *tracer, const kv_value *args, int axes) {
    window shape = pool_window(tracer, args, axes, kv_whole_value(1));
    kv_term x = kv_as_tensor(tracer, args[0]);
    window overhang = overhang_of(tracer, &x, &shape, args[4]);
    kv_strided plane = kv_strided_axes(&x.view, x.view.rank - axes, axes);
    kv_term ones = kv_broadcast_to(tracer, kv_constant(tracer, 1, KV_INT64), &plane);
    ones = pad_spatial(tracer, ones, &shape, 1, kv_as_flag(tracer, args[5], "count_include_pad"));
    kv_value counts = pool(tracer, "sum", pad_spatial(tracer, ones, &overhang, 1, 0), &shape);
    kv_term padded = pad_spatial(tracer, pad_spatial(tracer, x, &shape, 1, 0), &overhang, 1, 0);
    kv_value sums =
        pool(tracer, "sum", kv_cast(tracer, padded, kv_accumulator_of(x.dtype)), &shape);
    return mean_of(tracer, sums, counts, x.dtype);
}

/* The windows along the last axis, in a new last one. Window i runs from floor(i n / m) up to
 * ceil((i + 1) n / m), and the shorter ones end in `filler`. */
static kv_value adaptive_windows(kv_tracer *tracer, kv_value x, int64_t results, kv_value filler) {
    int64_t length = x.term->view.extents[x.term->view.rank - 1];
    kv_value n = kv_whole_value(length), m = kv_whole_value(results), last = kv_whole_value(-1),
             one = kv_whole_value(1);
    kv_value i = KV_CALL(tracer, "expand_dims", KV_CALL(tracer, "arange", m), last);
    kv_value start = KV_CALL(tracer, "floor_divide", KV_CALL(tracer, "mul", i, n), m);
    kv_value reach = KV_CALL(tracer, "mul", KV_CALL(tracer, "add", i, one), n);
    kv_value at =
        KV_CALL(tracer, "add", start,
                KV_CALL(tracer, "arange",
                        kv_whole_value(kv_divide_up(length, results) + (length % results != 0))));
    kv_value inside = KV_CALL(tracer, "lt", KV_CALL(tracer, "mul", at, m), reach);
    kv_value taken = KV_CALL(tracer, "take", x,
                             KV_CALL(tracer, "minimum", at, kv_whole_value(length - 1)), last);
    return KV_CALL(tracer, "where", inside, taken, filler);
}

/* A kernel may add up a whole window in one run, so it is one reduction and not one for each axis.
 */
static kv_value pool_adaptively(kv_tracer *tracer, const char *reduction, kv_term x, int axes,
                                const spatial *results, kv_value filler) {
    kv_value y = kv_tensor_value(tracer, x), last = kv_whole_value(-1), within[MOST_AXES];
    for (int i = 0; i < axes; i++) {
        kv_value axis = kv_whole_value(i - axes);
        within[i] = kv_whole_value(i);
        y = adaptive_windows(tracer, KV_CALL(tracer, "moveaxis", y, axis, last), results->at[i],
                             filler);
        y = KV_CALL(tracer, "moveaxis", KV_CALL(tracer, "moveaxis", y, last, within[i]), last,
                    axis);
    }
    return KV_CALL(tracer, reduction, y, kv_list_value(tracer, within, axes));
}

/* The variant counts the axes, and is negative for a maximum. Without one, `output_size` does. */
kv_value kv_build_adaptive_pool(kv_tracer *tracer, const kv_value *args, int variant) {
    kv_term x = kv_as_tensor(tracer, args[0]);
    int listed = kv_as_wholes(tracer, args[1], "output_size").rank;
    int axes = variant ? abs(variant) : (int)kv_max(kv_min(listed, MOST_AXES), 1);
    spatial results = as_spatial(tracer, args[1], axes, 1, "output_size");
    if (x.view.rank < axes)
        kv_trace_fail(tracer, "a pool over %d axes needs a tensor that has them", axes);
    if (variant < 0)
        return pool_adaptively(tracer, "amax", x, axes, &results, kv_real_value(-INFINITY));
    kv_strided plane = kv_strided_axes(&x.view, x.view.rank - axes, axes);
    kv_term ones = kv_broadcast_to(tracer, kv_constant(tracer, 1, KV_INT64), &plane),
            wide = kv_cast(tracer, x, kv_accumulator_of(x.dtype));
    kv_value counts = pool_adaptively(tracer, "sum", ones, axes, &results, kv_whole_value(0)),
             sums = pool_adaptively(tracer, "sum", wide, axes, &results, kv_whole_value(0));
    return mean_of(tracer, sums, counts, x.dtype);
}

/* Each axis after the batch and the channels is resized in turn. */
kv_value kv_build_interpolate(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    const char *mode = args[3].kind == KV_TEXT_VALUE ? args[3].text : "";
    bool is_linear = kv_words_contain("linear bilinear trilinear", mode),
         is_scaled = args[1].kind == KV_NONE_VALUE;
    int axes = x.view.rank - 2;
    if (!is_linear && strcmp(mode, "nearest") != 0)
        kv_trace_fail(tracer, "mode must be 'nearest', 'linear', 'bilinear' or 'trilinear'");
    if (axes < 1 || axes > MOST_AXES || is_scaled == (args[2].kind == KV_NONE_VALUE))
        kv_trace_fail(tracer,
                      "interpolate takes a tensor of 3 to 5 axes, and size or scale_factor");
    spatial given =
        as_spatial(tracer, args[1 + is_scaled], axes, 1, is_scaled ? "scale_factor" : "size");
    bool was_wide = tracer->is_wide;
    tracer->is_wide = true;
    kv_value y = args[0];
    for (int i = 0; i < axes; i++)
        y = KV_CALL(
            tracer, "resize", y, kv_whole_value(2 + i),
            kv_real_value((double)given.at[i] * (is_scaled ? (double)x.view.extents[2 + i] : 1)),
            kv_whole_value(is_linear),
            kv_whole_value(args[4].kind != KV_NONE_VALUE &&
                           kv_as_flag(tracer, args[4], "align_corners")));
    tracer->is_wide = was_wide;
    return kv_tensor_value(tracer, kv_cast(tracer, *y.term, kv_working_dtype(tracer, x.dtype)));
}
