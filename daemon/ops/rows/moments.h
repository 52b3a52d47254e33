/* A row's mean and spread, for mean, var and the norms. */
#pragma once

#include "daemon/ops/rows/exact.h"

/* Of a row of finite values, each multiplied by `scale`, a power of two. */
kv_estimate kv_row_mean(kv_row *row, double scale);

/* The sum of squared distances from `mean`, which may be zero for a mean square. */
kv_estimate kv_row_scatter(kv_row *row, double scale, const kv_estimate *mean);

/* Divides by a positive number. */
kv_estimate kv_estimate_divide(kv_estimate estimate, kv_pair divisor);

/* Leaves the memo with the row's sum (0 unless `centred`), and with its length times the sum of
 * squared distances from that sum's mean. Neither is rounded. */
void kv_exact_moments(kv_row *row, bool centred, kv_row_memo *memo);
