/* The 16-bit floats' conversions with x86's own instructions, which compilers don't find. Each
 * converts as many leading elements as it can, perhaps none, and returns how many. */
#pragma once

#include "kernels/tensor/dtype.h"

#include <stdint.h>

/* What rounding a double to odd at 14 bits drops. A float holds the rest exactly, down to where
 * every narrower format gives 0, and rounding it again counts as one rounding. */
#define KV_SHORT_FLOAT_DROPPED ((INT64_C(1) << 39) - 1)

int64_t kv_widen_halves(kv_dtype dtype, const void *packed, int64_t count, double *reals);
int64_t kv_narrow_halves(kv_dtype dtype, const double *reals, int64_t count, void *packed);
