/* The inputs behind a row op's result, in words. */
#pragma once

#include "daemon/ops/reference.h"

/* Appends the row that an output element comes from, or for matmul the row and the column:
 * "a row of 100 (masked with -inf): [-inf, 2, 0.5, -inf, ..., 7], from -inf to 9.1". */
void kv_quote_rows(const kv_operands *operands, int64_t output_index, char *text, size_t size);
