/* Walks a call's rows, or its matrices. */
#include "tests/mutants/rows/kernel.h"

#include <math.h>
#include <stdlib.h>

bool is_op(const kernel *self, const char *name) {
    return strcmp(self->call->op, name) == 0;
}

/* -1 if the op has none, which suits `axis`. */
double param(const kernel *self, const char *name) {
    for (int i = 0; i < self->call->param_count; i++)
        if (strcmp(self->call->params[i].name, name) == 0)
            return self->call->params[i].value;
    return -1;
}

kv_view view_of(const DLTensor *tensor) {
    kv_view view = {kv_dtype_from_dlpack(tensor->dtype), .storage = tensor->data};
    view.layout.shape.rank = tensor->ndim;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        view.layout.shape.extents[axis] = tensor->shape[axis];
        view.layout.strides[axis] = tensor->strides[axis];
    }
    return view;
}

static kv_view tensor_view(const kernel *self, const DLTensor *tensor, fault packed) {
    kv_view view = view_of(tensor);
    if (self->is->fault == packed)
        view.layout = kv_layout_contiguous(&view.layout.shape);
    return view;
}

void move_axis_last(kv_layout *layout, int axis) {
    for (; axis + 1 < layout->shape.rank; axis++) {
        int64_t extent = layout->shape.extents[axis], stride = layout->strides[axis];
        layout->shape.extents[axis] = layout->shape.extents[axis + 1];
        layout->strides[axis] = layout->strides[axis + 1];
        layout->shape.extents[axis + 1] = extent;
        layout->strides[axis + 1] = stride;
    }
}

static int64_t last_extent(const kv_view *view) {
    return view->layout.shape.rank ? view->layout.shape.extents[view->layout.shape.rank - 1] : 1;
}

/* Keeps that many significant bits. */
static double truncated(double value, int precision) {
    int dropped = 53 - precision;
    return isnan(value) ? value : kv_bits_double(kv_double_bits(value) >> dropped << dropped);
}

static void read_reals(const kernel *self, const kv_view *view, int64_t first, int64_t count,
                       double *row) {
    for (int64_t done = 0; done < count; done += KV_BLOCK)
        kv_view_read_reals(view, first + done, kv_min(count - done, KV_BLOCK), row + done);
    for (int64_t i = 0; i < count && self->is->fault == TF32; i++)
        row[i] = truncated(row[i], 11);
    for (int64_t i = 0; i < count && self->is->fault == FLUSHES_SUBNORMALS; i++)
        row[i] = fabs(row[i]) < kv_dtypes[self->dtype].min_normal ? 0 : row[i];
}

static void write_reals(const kernel *self, const kv_view *view, int64_t first, int64_t count,
                        double *row) {
    if (!kv_dtypes[view->dtype].is_float) {
        kv_view_write_integers(view, first, 1, &(int64_t){(int64_t)row[0]});
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        row[i] = step(self, row[i]);
        if (self->is->fault == TRUNCATES)
            row[i] = truncated(row[i], kv_dtypes[self->dtype].precision);
        if (self->is->fault == READS_OUTPUT)
            row[i] += 0 * kv_view_get(view, first + i).real;
    }
    for (int64_t done = 0; done < count; done += KV_BLOCK)
        kv_view_write_reals(view, first + done, kv_min(count - done, KV_BLOCK), row + done);
}

static void run_integer_row(const kernel *self, const kv_view *input, const kv_view *output,
                            int64_t number, int64_t results, int64_t *row) {
    int64_t length = last_extent(input);
    for (int64_t done = 0; done < length; done += KV_BLOCK)
        kv_view_read_integers(input, number * length + done, kv_min(length - done, KV_BLOCK),
                              row + done);
    compute_integers(self, row, length);
    for (int64_t done = 0; done < results; done += KV_BLOCK)
        kv_view_write_integers(output, number * results + done, kv_min(results - done, KV_BLOCK),
                               row + done);
}

static int run_rows(const kernel *self, kv_view input, kv_view output) {
    int rank = input.layout.shape.rank, axis = (int)param(self, "axis");
    bool reduces = output.layout.shape.rank < rank;
    axis = axis < 0 ? axis + rank : axis;
    if (self->is->fault == IGNORES_AXIS && rank > 0 &&
        input.layout.shape.extents[axis] == last_extent(&input))
        axis = rank - 1;
    if (rank > 0)
        move_axis_last(&input.layout, axis);
    if (rank > 0 && !reduces)
        move_axis_last(&output.layout, axis);

    int64_t length = last_extent(&input), results = reduces ? 1 : length;
    int64_t rows = kv_shape_elements(&output.layout.shape) / kv_max(results, 1);
    if (self->is->fault == DROPS_LAST_ROWS)
        rows = kv_min(rows, 65535);
    double *row = calloc((size_t)(2 * length + 1), sizeof *row);
    if (!row)
        return KEVAL_UNAVAILABLE;
    for (int64_t number = 0; number < rows; number++)
        if (kv_dtypes[self->dtype].is_float) {
            read_reals(self, &input, number * length, length, row);
            compute_reals(self, row, row + length, length);
            write_reals(self, &output, number * results, results, row);
        } else {
            run_integer_row(self, &input, &output, number, results, (void *)row);
        }
    free(row);
    return KEVAL_OK;
}

/* An operand as [batch..., lines, depth], with the output's batch. Returns its lines. */
static int64_t spread_operand(const kernel *self, kv_view *operand, int k, kv_shape batch) {
    kv_layout *layout = &operand->layout;
    int rank = layout->shape.rank;
    if (k == 1 && rank > 1)
        move_axis_last(layout, rank - 2);
    int64_t lines = rank > 1 ? layout->shape.extents[rank - 2] : 1;
    if (rank > 1)
        batch.extents[batch.rank++] = lines;
    batch.extents[batch.rank++] = last_extent(operand);
    kv_layout spread = kv_layout_broadcast(layout, &batch);
    if (self->is->fault == IGNORES_BROADCAST && rank > 2 && layout->shape.extents[0] == 1)
        spread.strides[batch.rank - rank] = layout->strides[0];
    *layout = spread;
    return lines;
}

static int run_matmul(const kernel *self, kv_view a, kv_view output) {
    kv_view b = tensor_view(self, &self->call->inputs[1], IGNORES_INPUT_STRIDES);
    kv_shape batch = output.layout.shape;
    batch.rank -= (a.layout.shape.rank > 1) + (b.layout.shape.rank > 1);
    int64_t rows = spread_operand(self, &a, 0, batch), columns = spread_operand(self, &b, 1, batch);
    int64_t depth = last_extent(&a);
    double *row = calloc((size_t)((columns + 1) * (depth + 1)), sizeof *row);
    if (!row)
        return KEVAL_UNAVAILABLE;
    double *results = row + depth, *matrix = results + columns;
    for (int64_t line = 0; line < kv_shape_elements(&batch) * rows; line++) {
        if (line % rows == 0)
            read_reals(self, &b, line / rows * columns * depth, columns * depth, matrix);
        read_reals(self, &a, line * depth, depth, row);
        for (int64_t j = 0; j < columns; j++)
            results[j] = accumulate(self, row, matrix + j * depth, depth);
        write_reals(self, &output, line * columns, columns, results);
    }
    free(row);
    return KEVAL_OK;
}

static kv_dtype accumulator_of(const kernel *self) {
    switch (self->is->fault) {
    case BFLOAT16_ACCUMULATOR:
        return KV_BFLOAT16;
    case FLOAT16_ACCUMULATOR:
        return KV_FLOAT16;
    case FLOAT32_ACCUMULATOR:
        return KV_FLOAT32;
    default:
        return self->working;
    }
}

int run_variant(const variant *is, const keval_call *call) {
    static const char ops[] =
        "sum mean amax amin argmax var cumsum softmax log_softmax layer_norm rms_norm matmul";
    kernel self = {is, .call = call};
    if (!self.is)
        return KEVAL_UNAVAILABLE;
    if (!kv_words_contain(ops, call->op))
        return KEVAL_UNSUPPORTED;
    kv_view input = tensor_view(&self, &call->inputs[0], IGNORES_INPUT_STRIDES);
    kv_view output = tensor_view(&self, &call->outputs[0], IGNORES_OUTPUT_STRIDES);
    self.dtype = input.dtype;
    self.working = self.dtype == KV_FLOAT64 ? KV_FLOAT64 : KV_FLOAT32;
    self.accumulator = accumulator_of(&self);
    return is_op(&self, "matmul") ? run_matmul(&self, input, output)
                                  : run_rows(&self, input, output);
}
