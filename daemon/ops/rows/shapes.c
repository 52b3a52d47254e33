#include "daemon/ops/rows/shapes.h"

#include "kernels/tensor/bits.h"

#include <inttypes.h>

static kv_row_form form_of(const kv_spec *spec) {
    return spec->op->rows->traits->form;
}

static int row_axis(const kv_spec *spec, int k) {
    int rank = spec->inputs[k].shape.rank;
    if (rank <= 1)
        return 0;
    if (form_of(spec) == KV_ROWS_MULTIPLIED)
        return rank - 1 - k;
    if (form_of(spec) == KV_ROWS_NORMALISED)
        return rank - 1;
    return (int)(spec->params[0].integer + rank) % rank;
}

static kv_shape without_axis(kv_shape shape, int axis) {
    kv_shape rest = {0};
    for (int other = 0; other < shape.rank; other++)
        if (other != axis)
            rest.extents[rest.rank++] = shape.extents[other];
    return rest;
}

kv_rows kv_rows_of(const kv_spec *spec, int k) {
    const kv_shape *shape = &spec->inputs[k].shape;
    int axis = row_axis(spec, k);
    kv_shape others = without_axis(*shape, axis);
    kv_rows rows = {axis, kv_shape_elements(&others), shape->rank ? shape->extents[axis] : 1, 1};
    while (axis-- > 0)
        others = without_axis(others, 0);
    rows.inner = kv_shape_elements(&others);
    return rows;
}

int64_t kv_rows_length(const kv_spec *spec) {
    return kv_rows_of(spec, 0).length;
}

kv_dtype kv_accumulator_of(kv_dtype dtype) {
    return dtype == KV_FLOAT64 ? KV_FLOAT64 : KV_FLOAT32;
}

bool kv_rows_output_shape(const kv_spec *spec, kv_shape *shape, kv_error *error) {
    const kv_shape *input = &spec->inputs[0].shape;
    int64_t axis = spec->params[0].integer, axes = kv_max(input->rank, 1);
    if (axis < -axes || axis >= axes)
        return kv_invalid(error, "/params/axis",
                          "axis %" PRId64 " is out of range for shape %s: use %" PRId64
                          " to %" PRId64,
                          axis, kv_shape_format(input).text, -axes, axes - 1);
    *shape = form_of(spec) == KV_ROWS_REDUCED ? without_axis(*input, row_axis(spec, 0)) : *input;
    return true;
}

bool kv_extreme_output_shape(const kv_spec *spec, kv_shape *shape, kv_error *error) {
    if (!kv_rows_output_shape(spec, shape, error))
        return false;
    return kv_rows_length(spec) > 0 ||
           kv_invalid(error, "/shapes/0", "%s needs an element, but axis %d of shape %s is empty",
                      spec->op->name, row_axis(spec, 0),
                      kv_shape_format(&spec->inputs[0].shape).text);
}

kv_shape kv_norm_shared_shape(const kv_shape *given, int k) {
    return k == 0 || given->rank == 0 ? *given : (kv_shape){1, {given->extents[given->rank - 1]}};
}

bool kv_norm_output_shape(const kv_spec *spec, kv_shape *shape, kv_error *error) {
    *shape = spec->inputs[0].shape;
    if (shape->rank == 0)
        return kv_invalid(error, "/shapes/0", "%s needs an axis to normalise, but its input is 0-d",
                          spec->op->name);
    for (int k = 1; k < spec->input_count; k++) {
        kv_shape wanted = kv_norm_shared_shape(shape, k);
        if (!kv_shape_equal(&spec->inputs[k].shape, &wanted))
            return kv_invalid(error, k == 1 ? "/shapes/1" : "/shapes/2",
                              "the %s must have shape %s, the last axis of %s, not %s",
                              k == 1 ? "weight" : "bias", kv_shape_format(&wanted).text,
                              kv_shape_format(shape).text,
                              kv_shape_format(&spec->inputs[k].shape).text);
    }
    return true;
}

kv_shape kv_matmul_shared_shape(const kv_shape *given, int k) {
    kv_shape shape = *given;
    if (k == 1 && shape.rank >= 2) {
        shape.extents[shape.rank - 1] = given->extents[shape.rank - 2];
        shape.extents[shape.rank - 2] = given->extents[shape.rank - 1];
    }
    return shape;
}

int64_t kv_matmul_lines(const kv_spec *spec, int k) {
    const kv_shape *shape = &spec->inputs[k].shape;
    return shape->rank < 2 ? 1 : shape->extents[shape->rank - 2 + k];
}

static kv_shape batch_of(const kv_spec *spec, int k) {
    kv_shape batch = spec->inputs[k].shape;
    batch.rank = (int)kv_max(batch.rank - 2, 0);
    return batch;
}

bool kv_matmul_output_shape(const kv_spec *spec, kv_shape *shape, kv_error *error) {
    const kv_shape *a = &spec->inputs[0].shape, *b = &spec->inputs[1].shape;
    if (a->rank == 0 || b->rank == 0)
        return kv_invalid(error, a->rank ? "/shapes/1" : "/shapes/0",
                          "matmul needs vectors or matrices, not a 0-d input");
    int64_t row = kv_rows_of(spec, 0).length, column = kv_rows_of(spec, 1).length;
    if (row != column)
        return kv_invalid(error, "/shapes",
                          "can't multiply %s by %s: the first has rows of %" PRId64
                          " elements, but the second has columns of %" PRId64,
                          kv_shape_format(a).text, kv_shape_format(b).text, row, column);
    kv_shape left = batch_of(spec, 0), right = batch_of(spec, 1);
    if (!kv_shape_broadcast(&left, &right, shape))
        return kv_invalid(error, "/shapes",
                          "can't multiply %s by %s: batches %s and %s don't broadcast",
                          kv_shape_format(a).text, kv_shape_format(b).text,
                          kv_shape_format(&left).text, kv_shape_format(&right).text);
    for (int k = 0; k < 2; k++)
        if (spec->inputs[k].shape.rank >= 2)
            shape->extents[shape->rank++] = kv_matmul_lines(spec, k);
    return true;
}

static int64_t line_behind(const kv_spec *spec, int k, int64_t output_index) {
    int64_t rows = kv_matmul_lines(spec, 0), columns = kv_matmul_lines(spec, 1);
    int64_t matrix = output_index / columns / rows;
    kv_shape own = batch_of(spec, k), batch = batch_of(spec, 1 - k);
    if (own.rank > 0) {
        kv_shape_broadcast(&own, &batch, &batch);
        kv_layout packed = kv_layout_contiguous(&own);
        kv_layout spread = kv_layout_broadcast(&packed, &batch);
        matrix = kv_layout_position(&spread, matrix);
    } else {
        matrix = 0;
    }
    return k == 0 ? matrix * rows + output_index / columns % rows
                  : matrix * columns + output_index % columns;
}

kv_row_run kv_row_run_behind(const kv_spec *spec, int k, const kv_rows *rows, int64_t first,
                             int64_t step) {
    if (form_of(spec) == KV_ROWS_REDUCED)
        return (kv_row_run){first, step, INT64_MAX};
    if (form_of(spec) == KV_ROWS_MULTIPLIED) {
        int64_t columns = kv_matmul_lines(spec, 1);
        return (kv_row_run){line_behind(spec, k, first), k,
                            step == 1 ? columns - first % columns : 1};
    }
    int64_t along = first / rows->inner;
    return (kv_row_run){along / rows->length * rows->inner + first % rows->inner, 0,
                        step == rows->inner ? rows->length - along % rows->length : 1};
}

int64_t kv_row_behind(const kv_spec *spec, int k, int64_t output_index) {
    kv_rows rows = kv_rows_of(spec, k);
    return kv_row_run_behind(spec, k, &rows, output_index, 1).row;
}
