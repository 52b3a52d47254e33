#include "daemon/ops/rows/row.h"

#include "daemon/base/memory.h"

#include <stdlib.h>

enum { SCREEN_WINDOW = 64 * KV_BLOCK };

void kv_row_open(kv_row *row, const kv_operands *operands, int k, kv_row_output *output) {
    const kv_view *input = &operands->inputs[k];
    kv_rows rows = kv_rows_of(&operands->spec->inputs[k]);
    int64_t window_size = kv_min(rows.length, output ? SCREEN_WINDOW : KV_BLOCK);
    kv_layout starts = input->layout;
    starts.shape.extents[rows.axis] = 1;
    *row = (kv_row){.operands = operands,
                    .arithmetic = kv_arithmetic_of(operands->spec),
                    .rows = rows,
                    .result_count = kv_rows_of(kv_wanted_output(operands)).length,
                    .starts = kv_layout_coalesce(&starts),
                    .line = *input,
                    .window = kv_allocate((size_t)window_size, sizeof(double)),
                    .window_size = window_size,
                    .output = output};
    row->line.layout.shape = (kv_shape){1, {rows.length}};
    row->line.layout.strides[0] = input->layout.strides[rows.axis];
}

void kv_row_close(kv_row *row) {
    free(row->window);
}

void kv_row_select(kv_row *row, int64_t number) {
    int64_t inner = row->rows.inner;
    row->number = number;
    row->first_output = number / inner * inner * row->result_count + number % inner;
    row->line.layout.offset = kv_layout_position(&row->starts, number);
    row->window_first = -1;
}

static void fill_window(kv_row *row, int64_t first) {
    int64_t size = kv_min(row->rows.length - first, row->window_size);
    for (int64_t done = 0; done < size; done += KV_BLOCK) {
        int64_t count = kv_min(size - done, KV_BLOCK);
        if (kv_dtypes[row->line.dtype].is_float)
            kv_view_read_reals(&row->line, first + done, count, (double *)row->window + done);
        else
            kv_view_read_integers(&row->line, first + done, count, (int64_t *)row->window + done);
    }
    row->window_first = first;
}

bool kv_row_next(kv_row *row, kv_row_block *block) {
    block->first += block->count;
    if (block->first >= row->rows.length)
        return false;
    int64_t within = block->first % row->window_size, window_first = block->first - within;
    if (window_first != row->window_first) {
        if (window_first > 0 && row->output && !kv_output_flush(row->output))
            return false;
        fill_window(row, window_first);
    }
    block->count = kv_min(row->rows.length - block->first, KV_BLOCK - within % KV_BLOCK);
    block->reals = (const double *)row->window + within;
    block->integers = (const int64_t *)row->window + within;
    return true;
}

int64_t kv_row_key(const kv_row *row, int64_t position) {
    kv_number value = kv_view_get(&row->line, position);
    if (!kv_dtypes[row->line.dtype].is_float)
        return kv_number_widened(value) ^ kv_integer_order(row->line.dtype);
    double size = fabs(value.real) < row->arithmetic.flushed ? 0 : fabs(value.real);
    return isnan(size) ? INT64_MAX : (int64_t)kv_double_bits(size) * (value.real < 0 ? -1 : 1);
}

int64_t kv_row_output_index(const kv_row *row, int64_t position) {
    return row->first_output + position * row->rows.inner;
}

void kv_row_output_all(const kv_row *row, kv_row_output *output, double value) {
    for (int64_t i = 0; i < row->result_count && !output->stopped; i++)
        kv_output_real(output, kv_row_output_index(row, i), value);
}

void kv_row_output_undefined(const kv_row *row, kv_row_output *output) {
    uint8_t all[KV_BLOCK];
    memset(all, true, sizeof all);
    kv_output_flush(output);
    output->undefined = all;
    kv_row_output_all(row, output, NAN);
    kv_output_flush(output);
    output->undefined = NULL;
}

const kv_survey kv_survey_none = {.quantum = INFINITY};

KV_HOT void kv_survey_add(kv_survey *survey, const double *values, int64_t count) {
    double largest = survey->largest, nonfinite = survey->nonfinite, quantum = survey->quantum;
#pragma omp simd reduction(max : largest) reduction(+ : nonfinite) reduction(min : quantum)
    for (int64_t i = 0; i < count; i++) {
        bool finite = fabs(values[i]) < INFINITY;
        double size = finite ? fabs(values[i]) : 0;
        double bit = kv_quantum_of(size);
        largest = kv_larger(size, largest);
        nonfinite += finite ? 0 : values[i];
        quantum = bit < quantum ? bit : quantum;
    }
    *survey = (kv_survey){largest, nonfinite, quantum};
}

kv_survey kv_row_survey(kv_row *row) {
    kv_survey survey = kv_survey_none;
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        kv_survey_add(&survey, block.reals, block.count);
    return survey;
}
