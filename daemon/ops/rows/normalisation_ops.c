/* The catalogue's ops that rescale each row. */
#include "daemon/ops/rows/references.h"
#include "daemon/ops/rows/shapes.h"

#include <math.h>

static bool check_eps(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return (params[0].real >= 0 && isfinite(params[0].real)) ||
           kv_invalid(error, "/params/eps", "eps must be finite and not negative, not %g",
                      params[0].real);
}

static const kv_row_patterns logit_rows = {
    KV_ROW_OFFSET, KV_ROW_SPIKE_LAST, KV_ROW_CONSTANT, KV_ROW_MASKED, KV_ROW_NEGATIVE,
    KV_ROW_SPIKE,  KV_ROW_TIES,       KV_ROW_EXTREME,  KV_ROW_NAN,    KV_ROW_ALL_MASKED};
static const kv_row_patterns rows_to_centre = {KV_ROW_OFFSET,   KV_ROW_SPIKE_LAST, KV_ROW_SMALL,
                                               KV_ROW_NEGATIVE, KV_ROW_SPIKE,      KV_ROW_CONSTANT,
                                               KV_ROW_ZEROS,    KV_ROW_NAN,        KV_ROW_INFINITY};
static const kv_row_patterns rows_to_scale = {KV_ROW_SPIKE_LAST, KV_ROW_SMALL, KV_ROW_OFFSET,
                                              KV_ROW_NEGATIVE,   KV_ROW_SPIKE, KV_ROW_CONSTANT,
                                              KV_ROW_ZEROS,      KV_ROW_NAN,   KV_ROW_INFINITY};

static const kv_row_traits softmax_traits = {.form = KV_ROWS_WEIGHED,
                                             .typical = 6,
                                             .special = logit_rows,
                                             .screen = kv_softmax_screen,
                                             .exact = kv_softmax_exact};
/* 16-bit kernels often keep exp(x - max) in the output until they divide, and so round twice. */
static const kv_row_op softmax_rows = {.output_shape = kv_rows_output_shape,
                                       .ulp = 2,
                                       .has_bound = true,
                                       KV_ROW_BY_ROW,
                                       .traits = &softmax_traits};

static const kv_row_traits log_softmax_traits = {.form = KV_ROWS_WEIGHED,
                                                 .typical = 6,
                                                 .special = logit_rows,
                                                 .screen = kv_log_softmax_screen,
                                                 .exact = kv_log_softmax_exact};
static const kv_row_op log_softmax_rows = {
    .output_shape = kv_rows_output_shape, KV_BOUNDED, KV_ROW_BY_ROW, .traits = &log_softmax_traits};

static const kv_row_traits layer_norm_traits = {.form = KV_ROWS_NORMALISED,
                                                .typical = 2,
                                                .degree = 2,
                                                .special = rows_to_centre,
                                                .screen = kv_layer_norm_screen,
                                                .exact = kv_layer_norm_exact};
static const kv_row_op layer_norm_rows = {.output_shape = kv_norm_output_shape,
                                          .shared_shape = kv_norm_shared_shape,
                                          KV_BOUNDED,
                                          KV_ROW_BY_ROW,
                                          .traits = &layer_norm_traits};

static const kv_row_traits rms_norm_traits = {.form = KV_ROWS_NORMALISED,
                                              .typical = 2,
                                              .degree = 2,
                                              .special = rows_to_scale,
                                              .screen = kv_rms_norm_screen,
                                              .exact = kv_rms_norm_exact};
static const kv_row_op rms_norm_rows = {.output_shape = kv_norm_output_shape,
                                        .shared_shape = kv_norm_shared_shape,
                                        KV_BOUNDED,
                                        KV_ROW_BY_ROW,
                                        .traits = &rms_norm_traits};

const kv_op kv_normalisation_ops[] = {
    {.name = "softmax",
     .meaning = "exp(x) over its sum along an axis",
     .kind = KV_ROW_OP,
     .dtypes = KV_FLOATS,
     .input_count = 1,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "2 ULP, or the bound derived for exp(x - max) and its sum",
     .rows = &softmax_rows},
    {.name = "log_softmax",
     .aliases = "logsoftmax",
     .meaning = "The logarithm of softmax",
     .kind = KV_ROW_OP,
     .dtypes = KV_FLOATS,
     .input_count = 1,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "1 ULP, or the bound derived for exp(x - max), its sum and the logarithm",
     .rows = &log_softmax_rows},
    {.name = "layer_norm",
     .aliases = "layernorm",
     .meaning = "(x - mean) / sqrt(variance + eps) * weight + bias over the last axis; weight and "
                "bias are optional",
     .kind = KV_ROW_OP,
     .dtypes = KV_FLOATS,
     .input_count = 1,
     .params = {{"eps", "epsilon", KV_PARAM_REAL, 1e-5, "Added under the square root"}},
     .optional_inputs = 2,
     .check_params = check_eps,
     .tolerance_note = "1 ULP, or the bound derived for the mean and variance",
     .rows = &layer_norm_rows},
    {.name = "rms_norm",
     .aliases = "rmsnorm",
     .meaning = "x / sqrt(mean(x^2) + eps) * weight over the last axis; weight is optional",
     .kind = KV_ROW_OP,
     .dtypes = KV_FLOATS,
     .input_count = 1,
     .params = {{"eps", "epsilon", KV_PARAM_REAL, 1e-6, "Added under the square root"}},
     .optional_inputs = 1,
     .check_params = check_eps,
     .tolerance_note = "1 ULP, or the bound derived for the mean square",
     .rows = &rms_norm_rows},
    {0}};
