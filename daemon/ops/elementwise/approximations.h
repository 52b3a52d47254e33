/* What ops may err by in float32 under "compute":"fast": each op's usual formula, with the errors
 * that NVIDIA's PTX manual gives for the approximate instructions. docs/derivations/numerics.md
 * lists them. `x` holds the inputs and then the params, and `y` is the exact result. */
#pragma once

#include "daemon/ops/elementwise/elementwise.h"

double kv_fast_quotient_error(const double *x, double y);
double kv_fast_root_error(const double *x, double y);
double kv_fast_exp2_error(const double *x, double y);
double kv_fast_exp_error(const double *x, double y);
double kv_fast_log_error(const double *x, double y);
double kv_fast_pow_error(const double *x, double y);
double kv_fast_sin_error(const double *x, double y);
double kv_fast_tan_error(const double *x, double y);
double kv_fast_tanh_error(const double *x, double y);
double kv_fast_sigmoid_error(const double *x, double y);
double kv_fast_silu_error(const double *x, double y);
double kv_fast_softplus_error(const double *x, double y);
double kv_fast_mish_error(const double *x, double y);
double kv_fast_gelu_tanh_error(const double *x, double y);
