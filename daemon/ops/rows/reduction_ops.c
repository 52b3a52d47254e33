/* The catalogue's reductions and scans. */
#include "daemon/ops/rows/references.h"

#include <math.h>

static bool check_correction(const kv_number *params, kv_dtype dtype, kv_error *error) {
    (void)dtype;
    return (params[1].real >= 0 && isfinite(params[1].real)) ||
           kv_invalid(error, "/params/correction",
                      "correction must be finite and not negative, not %g", params[1].real);
}

static const kv_row_patterns rows_to_add = {KV_ROW_SPIKE_LAST, KV_ROW_NEGATIVE,  KV_ROW_TIES,
                                            KV_ROW_OFFSET,     KV_ROW_SPIKE,     KV_ROW_CONSTANT,
                                            KV_ROW_ZEROS,      KV_ROW_SUBNORMAL, KV_ROW_NAN,
                                            KV_ROW_INFINITY,   KV_ROW_OPPOSED};
static const kv_row_patterns rows_to_spread = {KV_ROW_OFFSET, KV_ROW_SPIKE_LAST, KV_ROW_NEGATIVE,
                                               KV_ROW_SPIKE,  KV_ROW_CONSTANT,   KV_ROW_ZEROS,
                                               KV_ROW_NAN,    KV_ROW_INFINITY};

static const kv_row_inputs to_add = {
    .typical = 2, .degree = 1, .grows = true, .special = rows_to_add, .exact_on_integers = true};
static const kv_row_inputs to_average = {.typical = 2, .degree = 1, .special = rows_to_add};
static const kv_row_inputs to_spread = {
    .typical = 2, .degree = 2, .grows = true, .special = rows_to_spread};

static const kv_signature total = {KV_ONE_ROW_INPUT,
                                   KV_TENSORS(1, {"y", "batch...", .dtype = KV_TOTAL}), KV_ALONG_N};
static const kv_signature reduction = {
    KV_ONE_ROW_INPUT, KV_TENSORS(1, {"y", "batch...", .dtype = KV_WIDENED}), KV_ALONG_N};
static const kv_signature scan = {
    KV_ONE_ROW_INPUT, KV_TENSORS(1, {"y", "batch... n?", .dtype = KV_TOTAL}), KV_ALONG_N};
static const kv_signature moments = {
    KV_ONE_ROW_INPUT, KV_TENSORS(2, {"var", .shape = "batch..."}, {"mean", .shape = "batch..."}),
    KV_ALONG_N};

#define CORRECTION                                                                                 \
    {                                                                                              \
        "correction", "ddof", KV_PARAM_REAL, 1, "Subtracted from the length to give the divisor",  \
            KV_POINTS(0, 2)                                                                        \
    }

const kv_op kv_reduction_ops[] = {
    {.name = "sum",
     .aliases = "reduce_sum reducesum",
     .meaning = "The sum along an axis; narrower integers give int64, and all wrap",
     .signature = &total,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "1 ULP, or the bound derived for the sum; integers exact",
     .references = {&kv_sum_reference},
     .rows = &to_add},
    {.name = "mean",
     .aliases = "reduce_mean reducemean",
     .meaning = "The mean along an axis; NaN if it is empty",
     .signature = &reduction,
     .dtypes = KV_FLOATS,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "1 ULP, or the bound derived for the sum, over its length",
     .references = {&kv_mean_reference},
     .rows = &to_average},
    {.name = "var",
     .aliases = "variance",
     .meaning = "The sum of squared distances from the mean along an axis, over n - correction",
     .signature = &reduction,
     .dtypes = KV_FLOATS,
     .params = {KV_AXIS_PARAM, CORRECTION},
     .check_params = check_correction,
     .alternatives_note = "NaN or infinity when the correction leaves no degrees of freedom",
     .tolerance_note = "1 ULP, or the bound derived for two passes and Welford's method",
     .references = {&kv_var_reference},
     .rows = &to_spread},
    {.name = "var_mean",
     .meaning = "var, and the mean too",
     .signature = &moments,
     .dtypes = KV_FLOATS,
     .params = {KV_AXIS_PARAM, CORRECTION},
     .check_params = check_correction,
     .alternatives_note = "Any mean for a row that is empty or isn't finite",
     .tolerance_note = "1 ULP, or the bounds derived for two passes and Welford's method",
     .references = {&kv_var_reference, &kv_running_mean_reference},
     .rows = &to_spread},
    {.name = "cumsum",
     .aliases = "cumulative_sum",
     .meaning = "The running sum along an axis; narrower integers give int64, and all wrap",
     .signature = &scan,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "1 ULP, or the bound derived for each prefix; integers exact",
     .references = {&kv_cumsum_reference},
     .rows = &to_add},
    {0}};
