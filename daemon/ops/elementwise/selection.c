/* Ops that pick among their operands. */
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/bits.h"

#include <math.h>

static bool where_block(const kv_arguments *arguments, kv_estimates *estimates) {
    bool real = kv_arguments_are_real(arguments);
    for (int64_t i = 0; i < arguments->count; i++) {
        int chosen = arguments->integers[0][i] ? 1 : 2;
        if (real)
            estimates->high[i] = arguments->reals[chosen][i];
        else
            estimates->integers[i] = arguments->integers[chosen][i];
    }
    return true;
}

static double clamp(const double *x) {
    double raised = x[0] < x[1] ? x[1] : x[0];
    return raised > x[2] ? x[2] : raised;
}

static bool clamp_integers(const kv_arguments *arguments, kv_estimates *estimates) {
    if (kv_arguments_are_real(arguments))
        return false;
    kv_dtype dtype = arguments->spec->dtype;
    int64_t order = kv_integer_order(dtype);
    int64_t low = kv_number_saturated(arguments->spec->params[0], dtype) ^ order;
    int64_t high = kv_number_saturated(arguments->spec->params[1], dtype) ^ order;
    for (int64_t i = 0; i < arguments->count; i++)
        estimates->integers[i] =
            kv_min(kv_max(arguments->integers[0][i] ^ order, low), high) ^ order;
    return true;
}

static bool check_clamp(const kv_number *params, kv_dtype dtype, kv_error *error) {
    static const char *const pointers[] = {"/params/min", "/params/max"};
    for (int i = 0; i < 2; i++)
        if (!isinf(params[i].real) && !kv_number_fits(params[i], dtype))
            return kv_invalid(error, pointers[i], "the bound %s is not a value of %s",
                              kv_number_format(params[i], KV_FLOAT64).text, kv_dtypes[dtype].name);
    return true;
}

const kv_op kv_selection_ops[] = {
    {.name = "where",
     .aliases = "select TSEL",
     .meaning = "The second input where the first, a bool, is true; else the third",
     .dtypes = KV_NUMBERS | KV_BOOLS,
     .signature = &kv_choice,
     .elementwise = &(const kv_elementwise){.block = where_block}},
    {.name = "clamp",
     .aliases = "clip",
     .meaning = "min(max(x, min), max); NaN stays NaN",
     .dtypes = KV_NUMBERS,
     .signature = &kv_unary,
     .params = {{"min", "a_min", KV_PARAM_REAL, -INFINITY, "The lower bound",
                 KV_POINTS(1, -5, -0.1, 2, -INFINITY, -7, 4)},
                {"max", "a_max", KV_PARAM_REAL, INFINITY, "The upper bound",
                 KV_POINTS(6, 3, 2.7, INFINITY, 3, -2, 4)}},
     .usual_setting = 1,
     .check_params = check_clamp,
     .elementwise = &(const kv_elementwise){.general.narrow = clamp, .block = clamp_integers}},
    {0},
};
