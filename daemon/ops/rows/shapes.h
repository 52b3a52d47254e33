/* The shape rules of row ops, for their catalogue entries. */
#pragma once

#include "daemon/ops/rows/traits.h"

bool kv_rows_output_shape(const kv_spec *spec, kv_shape *shape, kv_error *error);

/* The same, for ops that have no result on an empty row. */
bool kv_extreme_output_shape(const kv_spec *spec, kv_shape *shape, kv_error *error);

bool kv_norm_output_shape(const kv_spec *spec, kv_shape *shape, kv_error *error);
kv_shape kv_norm_shared_shape(const kv_shape *given, int k);

bool kv_matmul_output_shape(const kv_spec *spec, kv_shape *shape, kv_error *error);
kv_shape kv_matmul_shared_shape(const kv_shape *given, int k);

int64_t kv_rows_length(const kv_spec *spec);

/* The rows of a matmul's first input (k = 0), or the columns of its second, in one matrix. */
int64_t kv_matmul_lines(const kv_spec *spec, int k);
