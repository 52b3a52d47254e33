/* Input classes for row ops, where a class describes a whole row, and no value makes a sound
 * kernel's result depend on the order of summation. */
#pragma once

#include "daemon/ops/reference.h"

/* Elements [first, first + count) of input k, whose fill is a class, in row-major order. `count` is
 * at most KV_BLOCK. Float dtypes get `reals`, which the caller rounds; others get `integers`. */
void kv_rows_generate(const kv_spec *spec, int k, int64_t first, int64_t count, double *reals,
                      int64_t *integers);

/* The class of the inputs behind each output first + i * step; none if they have other fills. */
void kv_rows_classes(const kv_operands *operands, int64_t first, int64_t step, int64_t count,
                     uint8_t *classes);
