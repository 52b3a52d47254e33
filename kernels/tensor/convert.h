/* Conversions between packed elements and blocks of double or int64_t. */
#pragma once

#include "kernels/tensor/bits.h"
#include "kernels/tensor/dtype.h"

/* Any dtype. Exact, save for an integer beyond 2^53. */
void kv_widen_reals(kv_dtype dtype, const void *packed, int64_t count, double *reals);

/* Float dtypes. Rounds once, to nearest even; overflow gives infinity, or NaN where there is none.
 * A NaN keeps its sign and leading payload bits, and becomes quiet. */
void kv_narrow_reals(kv_dtype dtype, const double *reals, int64_t count, void *packed);

/* Integer dtypes and bool. Narrowing wraps; a bool's byte and a uint64's bits stay as they are. */
void kv_widen_integers(kv_dtype dtype, const void *packed, int64_t count, int64_t *integers);
void kv_narrow_integers(kv_dtype dtype, const int64_t *integers, int64_t count, void *packed);

/* The value that a float dtype would store. */
double kv_round_to(kv_dtype dtype, double value);

/* The spacing of a float dtype's values at `value`. The top binade's spacing holds beyond it. */
double kv_ulp(kv_dtype dtype, double value);

/* Rounds to odd, so that rounding the result to a narrower float counts as one rounding. */
double kv_integer_to_odd(kv_dtype dtype, int64_t widened);
