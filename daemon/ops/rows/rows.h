/* How tensors divide into rows. A row is the elements along the axis that an op works along. */
#pragma once

#include "daemon/ops/reference.h"

/* A tensor seen as [count / inner, length, inner]. One without that axis has rows of one. */
typedef struct {
    int axis;
    int64_t count, length, inner;
} kv_rows;
kv_rows kv_rows_of(const kv_tensor_spec *tensor);

/* Whether each result comes from a row of the first input and a column of the second. */
bool kv_rows_are_multiplied(const kv_spec *spec);

/* The rows of a matmul's first input (k = 0), or the columns of its second, in one matrix. */
int64_t kv_matmul_lines(const kv_spec *spec, int k);

/* Results whose rows behind them are `row`, `row + slope` and so on. */
typedef struct {
    int64_t row, slope, count;
} kv_row_run;

/* The longest run that is quick to find, among the wanted output's elements first + i * step.
 * `rows` are input k's. */
kv_row_run kv_row_run_behind(const kv_operands *operands, int k, const kv_rows *rows, int64_t first,
                             int64_t step);

/* The row of input k that one element comes from. */
int64_t kv_row_behind(const kv_operands *operands, int k, int64_t index);
