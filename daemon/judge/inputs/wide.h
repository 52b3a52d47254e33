/* The `wide` class: every exponent of a float dtype, and every length of an integer one. */
#pragma once

#include "kernels/tensor/dtype.h"

#include <stdint.h>

double kv_wide_real(kv_dtype dtype, uint64_t word);
int64_t kv_wide_integer(kv_dtype dtype, uint64_t word);

/* Each replaces the elements whose class is wide. The first does so in the array that suits the
 * dtype, and the second among packed elements of up to four bytes. */
void kv_wide_draw(kv_dtype dtype, int64_t count, const uint8_t *classes, const uint64_t *words,
                  double *reals, int64_t *integers);
void kv_wide_draw_narrow(kv_dtype dtype, int64_t count, const uint8_t *classes,
                         const uint32_t *halves, void *packed);
