#include "tests/unit/rows/textbook.h"

#include <math.h>
#include <string.h>

/* The elements of one input behind an output, and the output's place among them. */
typedef struct {
    const kv_view *view;
    int64_t first, step, length, position;
} line;

static double at(line row, int64_t i) {
    return kv_view_get(row.view, row.first + i * row.step).real;
}

static bool is(const test_case *job, const char *op) {
    return strcmp(job->spec.op->name, op) == 0;
}

static line line_of(const test_case *job, int64_t index) {
    const kv_shape *shape = &job->spec.inputs[0].shape;
    int axis = kv_op_param_index(job->spec.op, "axis") < 0 ? -1 : (int)job->spec.params[0].integer;
    axis = (axis + shape->rank) % shape->rank;
    line row = {&job->comparison.operands.inputs[0], .step = 1, .length = shape->extents[axis]};
    for (int later = axis + 1; later < shape->rank; later++)
        row.step *= shape->extents[later];
    bool reduces = job->spec.outputs->shape.rank < shape->rank;
    row.position = reduces ? row.length - 1 : index / row.step % row.length;
    row.first = reduces ? index / row.step * row.step * row.length + index % row.step
                        : index - row.position * row.step;
    return row;
}

static void sum(mpfr_t result, line row, int64_t count) {
    mpfr_set_zero(result, 1);
    for (int64_t i = 0; i < count; i++)
        mpfr_add_d(result, result, at(row, i), MPFR_RNDN);
}

static void extreme(mpfr_t result, line row, double sign) {
    double best = -INFINITY;
    for (int64_t i = 0; i < row.length; i++)
        if (sign * at(row, i) > best || isnan(at(row, i)))
            best = sign * at(row, i);
    mpfr_set_d(result, sign * best, MPFR_RNDN);
}

static void mean_square(mpfr_t result, line row, const mpfr_t centre, double divisor) {
    MPFR_DECL_INIT(distance, 600);
    mpfr_set_zero(result, 1);
    for (int64_t i = 0; i < row.length; i++) {
        mpfr_d_sub(distance, at(row, i), centre, MPFR_RNDN);
        mpfr_fma(result, distance, distance, result, MPFR_RNDN);
    }
    mpfr_div_d(result, result, divisor, MPFR_RNDN);
}

static void spread(const test_case *job, mpfr_t result, line row) {
    MPFR_DECL_INIT(mean, TEXTBOOK_BITS);
    sum(mean, row, is(job, "rms_norm") ? 0 : row.length);
    mpfr_div_si(mean, mean, row.length, MPFR_RNDN);
    double correction = is(job, "var") ? job->spec.params[1].real : 0;
    mean_square(result, row, mean, fmax((double)row.length - correction, 0));
    if (is(job, "var"))
        return;
    mpfr_add_d(result, result, job->spec.params[0].real, MPFR_RNDN);
    mpfr_sqrt(result, result, MPFR_RNDN);
    mpfr_d_sub(mean, at(row, row.position), mean, MPFR_RNDN);
    mpfr_div(result, mean, result, MPFR_RNDN);
    for (int k = 1; k < job->spec.input_count; k++)
        (k == 1 ? mpfr_mul_d : mpfr_add_d)(
            result, result, kv_view_get(&job->comparison.operands.inputs[k], row.position).real,
            MPFR_RNDN);
}

static void softmax(const test_case *job, mpfr_t result, line row) {
    MPFR_DECL_INIT(highest, 53);
    MPFR_DECL_INIT(term, 200);
    MPFR_DECL_INIT(total, TEXTBOOK_BITS);
    extreme(highest, row, 1);
    mpfr_set_zero(total, 1);
    for (int64_t i = 0; i < row.length; i++) {
        mpfr_d_sub(term, at(row, i), highest, MPFR_RNDN);
        mpfr_exp(term, term, MPFR_RNDN);
        mpfr_add(total, total, term, MPFR_RNDN);
    }
    mpfr_log(term, total, MPFR_RNDN);
    mpfr_d_sub(result, at(row, row.position), highest, MPFR_RNDN);
    mpfr_sub(result, result, term, MPFR_RNDN);
    if (is(job, "softmax")) {
        mpfr_exp(term, result, MPFR_RNDN);
        mpfr_set(result, term, MPFR_RNDN);
    }
}

/* For matrices with equal batches. */
static void dot(const test_case *job, mpfr_t result, int64_t index) {
    const kv_shape *a = &job->spec.inputs[0].shape, *b = &job->spec.inputs[1].shape;
    int64_t rows = a->extents[a->rank - 2], depth = a->extents[a->rank - 1];
    int64_t columns = b->extents[b->rank - 1], matrix = index / columns / rows;
    line row = {&job->comparison.operands.inputs[0], index / columns * depth, .step = 1};
    line column = {&job->comparison.operands.inputs[1], matrix * depth * columns + index % columns,
                   .step = columns};
    MPFR_DECL_INIT(product, 106);
    mpfr_set_zero(result, 1);
    for (int64_t i = 0; i < depth; i++) {
        mpfr_set_d(product, at(row, i), MPFR_RNDN);
        mpfr_mul_d(product, product, at(column, i), MPFR_RNDN);
        mpfr_add(result, result, product, MPFR_RNDN);
    }
}

void textbook_result(const test_case *job, int64_t index, mpfr_t result) {
    if (is(job, "matmul")) {
        dot(job, result, index);
        return;
    }
    line row = line_of(job, index);
    if (is(job, "amax") || is(job, "amin"))
        extreme(result, row, is(job, "amax") ? 1 : -1);
    else if (is(job, "softmax") || is(job, "log_softmax"))
        softmax(job, result, row);
    else if (is(job, "var") || is(job, "layer_norm") || is(job, "rms_norm"))
        spread(job, result, row);
    else
        sum(result, row, row.position + 1);
    if (is(job, "mean"))
        mpfr_div_si(result, result, row.length, MPFR_RNDN);
}
