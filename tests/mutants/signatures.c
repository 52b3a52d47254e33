/* Ops with mixed dtypes or several outputs, worked out in doubles along the last axis. The
 * ARGUMENT names a quirk, or none. */
#include "kernels/tensor/convert.h"
#include "kernels/tensor/view.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const keval_call *call;
    kv_view in[3], out[3];
    int64_t length; /* of the first input's rows */
} kernel;

static bool has_quirk(const kernel *self, const char *name) {
    return strcmp(self->call->argument, name) == 0;
}

static bool is_op(const kernel *self, const char *name) {
    return strcmp(self->call->op, name) == 0;
}

static double param(const kernel *self, const char *name, double otherwise) {
    for (int i = 0; i < self->call->param_count; i++)
        if (strcmp(self->call->params[i].name, name) == 0)
            return self->call->params[i].value;
    return otherwise;
}

static kv_view view_of(const DLTensor *tensor) {
    kv_view view = {kv_dtype_from_dlpack(tensor->dtype), .storage = tensor->data};
    view.layout.shape.rank = tensor->ndim;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        view.layout.shape.extents[axis] = tensor->shape[axis];
        view.layout.strides[axis] = tensor->strides[axis];
    }
    return view;
}

static int64_t last_extent(const kv_view *view) {
    return view->layout.shape.rank ? view->layout.shape.extents[view->layout.shape.rank - 1] : 1;
}

static double get(const kv_view *view, int64_t index) {
    return kv_view_get(view, index).real;
}

static void put(const kernel *self, int output, int64_t index, double value) {
    const kv_view *view = &self->out[output];
    if (output >= self->call->output_count ||
        (output == self->call->output_count - 1 && has_quirk(self, "forgets_last_output")))
        return;
    if (has_quirk(self, "rounds_to_input"))
        value = kv_round_to(self->in->dtype, value);
    if (kv_dtypes[view->dtype].is_float)
        kv_view_write_reals(view, index, 1, &value);
    else
        kv_view_write_integers(view, index, 1, &(int64_t){(int64_t)value});
}

static void add(kernel *self) {
    const kv_shape *shape = &self->out->layout.shape;
    for (int k = 0; k < 2; k++)
        self->in[k].layout = kv_layout_broadcast(&self->in[k].layout, shape);
    for (int64_t i = 0; i < kv_shape_elements(shape); i++) {
        if (has_quirk(self, "clears_output"))
            put(self, 0, i, 0);
        put(self, 0, i, get(&self->in[0], i) + get(&self->in[1], i));
    }
}

/* Of two matrices. */
static void multiply_row(const kernel *self, int64_t row) {
    int64_t columns = last_extent(self->out);
    for (int64_t column = 0; column < columns; column++) {
        double sum = 0;
        for (int64_t i = 0; i < self->length; i++)
            sum += get(self->in, row * self->length + i) * get(&self->in[1], i * columns + column);
        put(self, 0, row * columns + column, sum);
    }
}

static double moment(const kernel *self, int64_t row, double centre, int degree) {
    double sum = 0;
    for (int64_t i = 0; i < self->length; i++)
        sum += pow(get(self->in, row * self->length + i) - centre, degree);
    return sum;
}

static void sum_row(const kernel *self, int64_t row) {
    put(self, 0, row, moment(self, row, 0, 1));
}

static void describe_row(const kernel *self, int64_t row) {
    double length = (double)self->length, mean = moment(self, row, 0, 1) / length;
    put(self, 0, row, moment(self, row, mean, 2) / fmax(length - param(self, "correction", 1), 0));
    put(self, 1, row, mean);
}

static void normalise_row(const kernel *self, int64_t row) {
    bool centres = is_op(self, "layer_norm");
    double length = (double)self->length, mean = centres ? moment(self, row, 0, 1) / length : 0;
    double rstd = 1 / sqrt(moment(self, row, mean, 2) / length + param(self, "eps", 0));
    for (int64_t i = 0; i < self->length; i++) {
        double y = (get(self->in, row * self->length + i) - mean) * rstd;
        y = self->call->input_count > 1 ? y * get(&self->in[1], i) : y;
        y = self->call->input_count > 2 ? y + get(&self->in[2], i) : y;
        put(self, 0, row * self->length + i, y);
    }
    if (centres)
        put(self, 1, row, mean);
    put(self, 1 + centres, row, rstd);
}

static bool precedes(const kernel *self, int64_t i, int64_t j) {
    double a = get(self->in, i), b = get(self->in, j);
    if (a == b || (isnan(a) && isnan(b)))
        return has_quirk(self, "last_tie") ? i > j : i < j;
    return (isnan(a) || a > b) == (param(self, "largest", param(self, "descending", 1)) != 0);
}

/* An element's place is the number of those that precede it. */
static void rank_row(const kernel *self, int64_t row) {
    int64_t first = row * self->length, places = is_op(self, "max") ? 1 : last_extent(self->out);
    for (int64_t i = 0; i < self->length; i++) {
        int64_t place = 0, position = i;
        for (int64_t j = 0; j < self->length; j++) {
            place += precedes(self, first + j, first + i) && j != i;
            if (has_quirk(self, "repeats_ties") &&
                get(self->in, first + j) == get(self->in, first + i))
                position = j;
        }
        if (place >= places)
            continue;
        put(self, 0, row * places + place, get(self->in, first + i));
        put(self, 1, row * places + place, (double)position);
    }
}

static int run_rows(const kernel *self) {
    static const struct {
        const char *ops;
        void (*run)(const kernel *self, int64_t row);
    } kinds[] = {{"matmul", multiply_row},
                 {"sum", sum_row},
                 {"var_mean", describe_row},
                 {"layer_norm rms_norm", normalise_row},
                 {"max topk sort", rank_row}};
    if (self->length == 0 || param(self, "axis", -1) != -1)
        return KEVAL_UNSUPPORTED;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (!kv_words_contain(kinds[i].ops, self->call->op))
            continue;
        for (int64_t row = 0; row < kv_shape_elements(&self->in->layout.shape) / self->length;
             row++)
            kinds[i].run(self, row);
        return KEVAL_OK;
    }
    return KEVAL_UNSUPPORTED;
}

int keval_run_v1(keval_call *call) {
    static int64_t first_length;
    kernel self = {.call = call};
    if (call->input_count == 0 || call->input_count > 3 || call->output_count > 3)
        return KEVAL_UNSUPPORTED;
    for (int k = 0; k < call->input_count; k++)
        self.in[k] = view_of(&call->inputs[k]);
    for (int j = 0; j < call->output_count; j++)
        self.out[j] = view_of(&call->outputs[j]);
    self.length = last_extent(self.in);
    first_length = first_length ? first_length : self.length;
    if (has_quirk(&self, "whole_tiles") && self.length % 128)
        return KEVAL_UNSUPPORTED;
    if (has_quirk(&self, "keeps_first_length") && self.length != first_length)
        return KEVAL_OK;
    if (!is_op(&self, "add"))
        return run_rows(&self);
    add(&self);
    return KEVAL_OK;
}
