/* The catalogue's reductions and scans. */
#include "daemon/ops/rows/references.h"
#include "daemon/ops/rows/shapes.h"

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
static const kv_row_patterns rows_to_compare = {
    KV_ROW_NEGATIVE, KV_ROW_SPIKE_LAST, KV_ROW_TIES,      KV_ROW_SPIKE,   KV_ROW_OFFSET,
    KV_ROW_CONSTANT, KV_ROW_ZEROS,      KV_ROW_SUBNORMAL, KV_ROW_EXTREME, KV_ROW_MASKED,
    KV_ROW_NAN,      KV_ROW_INFINITY,   KV_ROW_ALL_MASKED};
static const kv_row_patterns rows_to_rank = {
    KV_ROW_TIES,     KV_ROW_NEGATIVE, KV_ROW_SPIKE_LAST, KV_ROW_SPIKE,   KV_ROW_OFFSET,
    KV_ROW_CONSTANT, KV_ROW_ZEROS,    KV_ROW_SUBNORMAL,  KV_ROW_EXTREME, KV_ROW_MASKED,
    KV_ROW_NAN,      KV_ROW_INFINITY, KV_ROW_ALL_MASKED};
static const kv_row_patterns rows_to_spread = {KV_ROW_OFFSET, KV_ROW_SPIKE_LAST, KV_ROW_NEGATIVE,
                                               KV_ROW_SPIKE,  KV_ROW_CONSTANT,   KV_ROW_ZEROS,
                                               KV_ROW_NAN,    KV_ROW_INFINITY};

static const kv_row_traits sum_traits = {.form = KV_ROWS_REDUCED,
                                         .typical = 2,
                                         .degree = 1,
                                         .grows = true,
                                         .exact_on_integers = true,
                                         .special = rows_to_add,
                                         .screen = kv_sum_screen,
                                         .exact = kv_sum_exact};
static const kv_row_op sum_rows = {
    .output_shape = kv_rows_output_shape, KV_BOUNDED, KV_ROW_BY_ROW, .traits = &sum_traits};

static const kv_row_traits mean_traits = {.form = KV_ROWS_REDUCED,
                                          .typical = 2,
                                          .degree = 1,
                                          .special = rows_to_add,
                                          .screen = kv_mean_screen,
                                          .exact = kv_mean_exact};
static const kv_row_op mean_rows = {
    .output_shape = kv_rows_output_shape, KV_BOUNDED, KV_ROW_BY_ROW, .traits = &mean_traits};

static const kv_row_traits amax_traits = {.form = KV_ROWS_REDUCED,
                                          .typical = 2,
                                          .special = rows_to_compare,
                                          .screen = kv_extreme_screen,
                                          .exact = kv_extreme_exact};
static const kv_row_op amax_rows = {
    .output_shape = kv_extreme_output_shape, KV_ROW_BY_ROW, .traits = &amax_traits};

static const kv_row_traits amin_traits = {.form = KV_ROWS_REDUCED,
                                          .typical = 2,
                                          .mirrored = true,
                                          .special = rows_to_compare,
                                          .screen = kv_extreme_screen,
                                          .exact = kv_extreme_exact};
static const kv_row_op amin_rows = {
    .output_shape = kv_extreme_output_shape, KV_ROW_BY_ROW, .traits = &amin_traits};

static const kv_row_traits argmax_traits = {
    .form = KV_ROWS_REDUCED, .typical = 2, .special = rows_to_rank, .screen = kv_argmax_screen};
static const kv_row_op argmax_rows = {.output_shape = kv_extreme_output_shape,
                                      .accepts = kv_argmax_accepts,
                                      KV_ROW_BY_ROW,
                                      .traits = &argmax_traits};

static const kv_row_traits var_traits = {.form = KV_ROWS_REDUCED,
                                         .typical = 2,
                                         .degree = 2,
                                         .grows = true,
                                         .special = rows_to_spread,
                                         .screen = kv_var_screen,
                                         .exact = kv_var_exact};
static const kv_row_op var_rows = {.output_shape = kv_rows_output_shape,
                                   .accepts = kv_var_accepts,
                                   KV_BOUNDED,
                                   KV_ROW_BY_ROW,
                                   .traits = &var_traits};

static const kv_row_traits cumsum_traits = {.form = KV_ROWS_SCANNED,
                                            .typical = 2,
                                            .degree = 1,
                                            .grows = true,
                                            .exact_on_integers = true,
                                            .special = rows_to_add,
                                            .screen = kv_cumsum_screen,
                                            .exact = kv_sum_exact};
static const kv_row_op cumsum_rows = {
    .output_shape = kv_rows_output_shape, KV_BOUNDED, KV_ROW_BY_ROW, .traits = &cumsum_traits};

const kv_op kv_reduction_ops[] = {
    {.name = "sum",
     .aliases = "reduce_sum reducesum",
     .meaning = "The sum along an axis; narrower integers give int64, and all wrap",
     .kind = KV_ROW_OP,
     .dtypes = KV_NUMBERS,
     .input_count = 1,
     .gives = KV_GIVES_INT64_FOR_INTEGERS,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "1 ULP, or the bound derived for the sum; integers exact",
     .rows = &sum_rows},
    {.name = "mean",
     .aliases = "reduce_mean reducemean",
     .meaning = "The mean along an axis; NaN if it is empty",
     .kind = KV_ROW_OP,
     .dtypes = KV_FLOATS,
     .input_count = 1,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "1 ULP, or the bound derived for the sum, over its length",
     .rows = &mean_rows},
    {.name = "amax",
     .aliases = "reduce_max reducemax",
     .meaning = "The greatest element along an axis; NaN propagates",
     .kind = KV_ROW_OP,
     .dtypes = KV_NUMBERS,
     .input_count = 1,
     .params = {KV_AXIS_PARAM},
     .rows = &amax_rows},
    {.name = "amin",
     .aliases = "reduce_min reducemin",
     .meaning = "The least element along an axis; NaN propagates",
     .kind = KV_ROW_OP,
     .dtypes = KV_NUMBERS,
     .input_count = 1,
     .params = {KV_AXIS_PARAM},
     .rows = &amin_rows},
    {.name = "argmax",
     .aliases = "arg_max",
     .meaning =
         "The position of the first NaN along an axis, or else of the first greatest element",
     .kind = KV_ROW_OP,
     .dtypes = KV_NUMBERS,
     .input_count = 1,
     .gives = KV_GIVES_INT64,
     .params = {KV_AXIS_PARAM},
     .rows = &argmax_rows},
    {.name = "var",
     .aliases = "variance",
     .meaning = "The sum of squared distances from the mean along an axis, over n - correction",
     .kind = KV_ROW_OP,
     .dtypes = KV_FLOATS,
     .input_count = 1,
     .params = {KV_AXIS_PARAM,
                {"correction", "ddof", KV_PARAM_REAL, 1,
                 "Subtracted from the length to give the divisor"}},
     .check_params = check_correction,
     .alternatives_note = "NaN or infinity when the correction leaves no degrees of freedom",
     .tolerance_note = "1 ULP, or the bound derived for two passes and Welford's method",
     .rows = &var_rows},
    {.name = "cumsum",
     .aliases = "cumulative_sum",
     .meaning = "The running sum along an axis; narrower integers give int64, and all wrap",
     .kind = KV_ROW_OP,
     .dtypes = KV_NUMBERS,
     .input_count = 1,
     .gives = KV_GIVES_INT64_FOR_INTEGERS,
     .params = {KV_AXIS_PARAM},
     .tolerance_note = "1 ULP, or the bound derived for each prefix; integers exact",
     .rows = &cumsum_rows},
    {0}};
