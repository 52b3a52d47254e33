/* Vector screens for the functions where libm would be most of a job's time. They serve dtypes up
 * to float32, and their relative error is under 2^-38. */
#pragma once

#include "daemon/ops/elementwise/elementwise.h"

bool kv_screen_exp(const kv_arguments *arguments, kv_estimates *estimates);
bool kv_screen_log(const kv_arguments *arguments, kv_estimates *estimates);
bool kv_screen_tanh(const kv_arguments *arguments, kv_estimates *estimates);
bool kv_screen_erf(const kv_arguments *arguments, kv_estimates *estimates);
bool kv_screen_pow(const kv_arguments *arguments, kv_estimates *estimates);

/* Up to KV_BLOCK powers of e, to every digit if `is_wide`. `result` may be `x`. */
void kv_exp_block(const double *x, int64_t count, bool is_wide, double *result);
