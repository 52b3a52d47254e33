/* The catalogue's ops that rescale each row. */
#include "daemon/ops/rows/references.h"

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

static const kv_row_inputs logits = {.typical = 6, .special = logit_rows};
static const kv_row_inputs to_centre = {
    .typical = 2, .degree = 2, .has_weights = true, .special = rows_to_centre};
static const kv_row_inputs to_scale = {
    .typical = 2, .degree = 2, .has_weights = true, .special = rows_to_scale};

#define X                                                                                          \
    { "x", .shape = "batch... n" }
#define Y                                                                                          \
    { "y", "batch... n", .dtype = KV_WIDENED }
#define WEIGHT                                                                                     \
    { "weight", "n", .dtype = KV_WIDENED }
#define RSTD                                                                                       \
    { "rstd", "batch...", KV_STATISTIC, .domain = KV_POSITIVE }

static const kv_signature weighing = {
    KV_ONE_ROW_INPUT, KV_TENSORS(1, {"y", "batch... n?", .dtype = KV_WIDENED}), KV_ALONG_N};
static const kv_signature centring = {
    KV_TENSORS(1, X, WEIGHT, {"bias", "n", .dtype = KV_WIDENED}),
    KV_TENSORS(1, Y, {"mean", "batch...", .dtype = KV_STATISTIC}, RSTD), KV_ALONG_N};
static const kv_signature scaling = {KV_TENSORS(1, X, WEIGHT), KV_TENSORS(1, Y, RSTD), KV_ALONG_N};

const kv_op kv_normalisation_ops[] = {
    {.name = "softmax",
     .meaning = "exp(x) over its sum along an axis",
     .signature = &weighing,
     .dtypes = KV_FLOATS,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "2 ULP, or the bound derived for exp(x - max) and its sum",
     .references = {&kv_softmax_reference},
     .rows = &logits},
    {.name = "log_softmax",
     .aliases = "logsoftmax",
     .meaning = "The logarithm of softmax",
     .signature = &weighing,
     .dtypes = KV_FLOATS,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "1 ULP, or the bound derived for exp(x - max), its sum and the logarithm",
     .references = {&kv_log_softmax_reference},
     .rows = &logits},
    {.name = "layer_norm",
     .aliases = "layernorm",
     .meaning = "(x - mean) / sqrt(variance + eps) * weight + bias over the last axis; weight and "
                "bias are optional",
     .signature = &centring,
     .dtypes = KV_FLOATS,
     .params = {{"eps", "epsilon", KV_PARAM_REAL, 1e-5, "Added under the square root",
                 KV_POINTS(1e-12, 1e-3, 0.25)}},
     .check_params = check_eps,
     .tolerance_note = "1 ULP, or the bound derived for the mean and variance",
     .references = {&kv_norm_reference, &kv_running_mean_reference, &kv_rstd_reference},
     .rows = &to_centre},
    {.name = "rms_norm",
     .aliases = "rmsnorm",
     .meaning = "x / sqrt(mean(x^2) + eps) * weight over the last axis; weight is optional",
     .signature = &scaling,
     .dtypes = KV_FLOATS,
     .params = {{"eps", "epsilon", KV_PARAM_REAL, 1e-6, "Added under the square root",
                 KV_POINTS(1e-12, 1e-3, 0.25)}},
     .check_params = check_eps,
     .tolerance_note = "1 ULP, or the bound derived for the mean square",
     .references = {&kv_norm_reference, &kv_rstd_reference},
     .rows = &to_scale},
    {0}};
