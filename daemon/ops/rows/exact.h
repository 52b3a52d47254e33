/* Sums of doubles and of their products, in MPFR, with no rounding at all. */
#pragma once

#include "daemon/ops/rows/row.h"

/* Holds any sum of 2^63 products of doubles, times a row's length. */
enum { KV_UNROUNDED_BITS = 4352 };

/* What MPFR has worked out about a row, kept for its next close call. Both start at zero. */
struct kv_row_memo {
    int64_t seen; /* elements */
    mpfr_t first, second;
};

/* Each adds to a number of KV_UNROUNDED_BITS. */
void kv_exact_add(mpfr_t sum, const double *values, int64_t count);
void kv_exact_add_products(mpfr_t sum, const double *a, const double *b, int64_t count);

/* Rounds to odd, so that a result just off a tie stays off it. */
void kv_exact_round(mpfr_t result, const mpfr_t value);
