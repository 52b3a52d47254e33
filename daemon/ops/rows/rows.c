#include "daemon/ops/rows/rows.h"

#include "kernels/tensor/bits.h"

kv_rows kv_rows_of(const kv_tensor_spec *tensor) {
    const kv_shape *shape = &tensor->shape;
    kv_rows rows = {(int)kv_max(tensor->along, 0), 1, 1, 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        *(axis == tensor->along ? &rows.length : &rows.count) *= shape->extents[axis];
        rows.inner *= axis > tensor->along ? shape->extents[axis] : 1;
    }
    return rows;
}

bool kv_rows_are_multiplied(const kv_spec *spec) {
    return spec->op->signature->inputs.required == 2;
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

kv_row_run kv_row_run_behind(const kv_operands *operands, int k, const kv_rows *rows, int64_t first,
                             int64_t step) {
    const kv_spec *spec = operands->spec;
    const kv_tensor_spec *output = kv_wanted_output(operands);
    if (kv_rows_are_multiplied(spec)) {
        int64_t columns = kv_matmul_lines(spec, 1);
        return (kv_row_run){line_behind(spec, k, first), k,
                            step == 1 ? columns - first % columns : 1};
    }
    if (output->along < 0)
        return (kv_row_run){first, step, INT64_MAX};
    int64_t along = first / rows->inner, length = output->shape.extents[output->along];
    return (kv_row_run){along / length * rows->inner + first % rows->inner, 0,
                        step == rows->inner ? length - along % length : 1};
}

int64_t kv_row_behind(const kv_operands *operands, int k, int64_t index) {
    kv_rows rows = kv_rows_of(&operands->spec->inputs[k]);
    return kv_row_run_behind(operands, k, &rows, index, 1).row;
}
