/* Runs an elementwise op's reference, in whichever forms its entry gives. */
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/convert.h"

#include <float.h>
#include <math.h>

/* Bounds on the screens' relative error, which the unit tests hold them to. */
static const double one_rounding_doubt = 0x1p-52, narrow_doubt = 0x1p-38;
static const double wide_one_rounding_doubt = 0x1p-62, wide_doubt = 0x1p-59;

enum { MOST_PARAMS = 2, GENERAL_ARGUMENTS = KV_MAX_OPERANDS + MOST_PARAMS };

bool kv_arguments_are_real(const kv_arguments *arguments) {
    return kv_dtypes[arguments->spec->dtype].is_float;
}

bool kv_arguments_are_narrow(const kv_arguments *arguments) {
    return kv_arguments_are_real(arguments) && arguments->spec->dtype != KV_FLOAT64;
}

/* What input k is converted to before the op, as PyTorch promotes it. */
static kv_dtype working_dtype(const kv_spec *spec, int k) {
    return spec->op->signature->inputs.at[k].domain == KV_MASK ? KV_BOOL : spec->dtype;
}

static void promote(kv_arguments *arguments, int k, kv_dtype from, kv_dtype to) {
    for (int64_t i = 0; i < arguments->count; i++) {
        kv_number value = kv_dtypes[from].is_float ? kv_number_real(arguments->reals[k][i])
                                                   : kv_number_in(from, arguments->integers[k][i]);
        value = kv_number_round(value, to);
        arguments->reals[k][i] = value.real;
        arguments->integers[k][i] = kv_number_widened(value);
    }
}

void kv_arguments_read(kv_arguments *arguments, const kv_spec *spec, const kv_view *inputs,
                       int64_t first, int64_t count) {
    arguments->spec = spec;
    arguments->count = count;
    for (int k = 0; k < spec->input_count; k++) {
        kv_view_prefetch(&inputs[k], first + KV_BLOCK, KV_BLOCK);
        if (kv_dtypes[inputs[k].dtype].is_float)
            kv_view_read_reals(&inputs[k], first, count, arguments->reals[k]);
        else
            kv_view_read_integers(&inputs[k], first, count, arguments->integers[k]);
        if (inputs[k].dtype != working_dtype(spec, k))
            promote(arguments, k, inputs[k].dtype, working_dtype(spec, k));
    }
}

void kv_arguments_set(kv_arguments *arguments, const kv_spec *spec, const kv_number *inputs) {
    arguments->spec = spec;
    arguments->count = 1;
    for (int k = 0; k < KV_MAX_OPERANDS; k++) {
        arguments->reals[k][0] = k < spec->input_count ? inputs[k].real : 0;
        arguments->integers[k][0] = k < spec->input_count ? kv_number_widened(inputs[k]) : 0;
    }
}

void kv_arguments_get(const kv_arguments *arguments, int64_t i, kv_number *inputs) {
    for (int k = 0; k < arguments->spec->input_count; k++) {
        kv_dtype dtype = working_dtype(arguments->spec, k);
        inputs[k] = kv_dtypes[dtype].is_float ? kv_number_real(arguments->reals[k][i])
                                              : kv_number_in(dtype, arguments->integers[k][i]);
    }
}

static void append_params(const kv_spec *spec, double *x) {
    for (int i = 0; i < MOST_PARAMS; i++)
        x[spec->input_count + i] = spec->params[i].real;
}

static void take_inputs(const kv_arguments *arguments, int64_t i, double *x) {
    for (int k = 0; k < arguments->spec->input_count; k++)
        x[k] = arguments->reals[k][i];
}

static void screen_narrow(const kv_elementwise *op, const kv_arguments *arguments, double *high) {
    double x[GENERAL_ARGUMENTS];
    append_params(arguments->spec, x);
    for (int64_t i = 0; i < arguments->count; i++) {
        if (op->unary.narrow) {
            high[i] = op->unary.narrow(arguments->reals[0][i]);
        } else if (op->binary.narrow) {
            high[i] = op->binary.narrow(arguments->reals[0][i], arguments->reals[1][i]);
        } else {
            take_inputs(arguments, i, x);
            high[i] = op->general.narrow(x);
        }
    }
}

static long double evaluate_wide(const kv_elementwise *op, const double *x) {
    if (op->unary.wide)
        return op->unary.wide(x[0]);
    return op->binary.wide ? op->binary.wide(x[0], x[1]) : op->general.wide(x);
}

/* A value just past the largest double stays finite, so that the judge sees how close it is. */
static double leading_part(long double value) {
    bool barely_overflows = fabsl(value) > DBL_MAX && fabsl(value) < 0x1.001p1024L;
    return barely_overflows ? copysign(DBL_MAX, (double)value) : (double)value;
}

static void screen_wide(const kv_elementwise *op, const kv_arguments *arguments,
                        kv_estimates *estimates) {
    double x[GENERAL_ARGUMENTS] = {0};
    append_params(arguments->spec, x);
    if (op->rounds_right)
        screen_narrow(op, arguments, estimates->high);
    for (int64_t i = 0; i < arguments->count; i++) {
        take_inputs(arguments, i, x);
        long double value = evaluate_wide(op, x);
        if (!op->rounds_right)
            estimates->high[i] = leading_part(value);
        estimates->low[i] = isfinite(estimates->high[i]) ? (double)(value - estimates->high[i]) : 0;
    }
    estimates->has_low = true;
}

static void screen_integers(const kv_elementwise *op, const kv_arguments *arguments,
                            int64_t *results) {
    const int64_t *second = arguments->integers[arguments->spec->input_count > 1];
    if (arguments->spec->dtype == KV_UINT64 && op->uint64)
        for (int64_t i = 0; i < arguments->count; i++)
            results[i] =
                (int64_t)op->uint64((uint64_t)arguments->integers[0][i], (uint64_t)second[i]);
    else
        for (int64_t i = 0; i < arguments->count; i++)
            results[i] = op->integer(arguments->integers[0][i], second[i]);
}

static bool is_inexact(const kv_elementwise *op) {
    return op->unary.wide || op->binary.wide || op->general.wide;
}

static double relative_doubt(const kv_elementwise *op, kv_dtype dtype) {
    if (!is_inexact(op))
        return 0;
    if (dtype == KV_FLOAT64)
        return op->rounds_right ? wide_one_rounding_doubt : wide_doubt;
    return op->rounds_right ? one_rounding_doubt : narrow_doubt;
}

static void fill_estimates(const kv_elementwise *op, const kv_arguments *arguments,
                           kv_estimates *estimates) {
    estimates->has_low = false;
    if (op->block && op->block(arguments, estimates))
        return;
    if (!kv_arguments_are_real(arguments))
        screen_integers(op, arguments, estimates->integers);
    else if (arguments->spec->dtype == KV_FLOAT64 && is_inexact(op))
        screen_wide(op, arguments, estimates);
    else
        screen_narrow(op, arguments, estimates->high);
}

bool kv_has_fast_error(const kv_elementwise *op, kv_compute compute, kv_dtype output) {
    return op->fast_error && compute == KV_COMPUTE_FAST && output != KV_FLOAT64;
}

/* The error in float32, where a subnormal is as rough as the smallest normal value, and then the
 * rounding to a narrower output. */
static void bound_fast_errors(const kv_arguments *arguments, kv_estimates *estimates) {
    const kv_spec *spec = arguments->spec;
    double x[GENERAL_ARGUMENTS] = {0};
    append_params(spec, x);
    for (int64_t i = 0; i < arguments->count; i++) {
        kv_number inputs[KV_MAX_OPERANDS];
        kv_arguments_get(arguments, i, inputs);
        for (int k = 0; k < spec->input_count; k++)
            x[k] = inputs[k].real;
        double result = estimates->high[i], error = spec->op->elementwise->fast_error(x, result);
        if (spec->outputs->dtype == KV_FLOAT32)
            error += 2.5 * FLT_TRUE_MIN;
        else if (isfinite(error))
            error += kv_ulp(spec->outputs->dtype, fabs(result) + error) / 2;
        estimates->bound[i] = isfinite(result) && !isnan(error) ? error : 0;
    }
}

kv_reference_block kv_elementwise_screen(const kv_arguments *arguments, kv_estimates *estimates) {
    const kv_spec *spec = arguments->spec;
    const kv_elementwise *op = spec->op->elementwise;
    kv_reference_block block = {.step = 1, .count = arguments->count, .arguments = arguments};
    fill_estimates(op, arguments, estimates);
    if (op->undefined.find && op->undefined.find(arguments, estimates->undefined))
        block.undefined = estimates->undefined;
    if (!kv_dtypes[spec->outputs->dtype].is_float) {
        kv_wrap_integers(spec->outputs->dtype, estimates->integers, block.count);
        block.integers = estimates->integers;
        return block;
    }
    block.high = estimates->high;
    block.low = estimates->has_low ? estimates->low : NULL;
    block.relative_doubt = relative_doubt(op, spec->dtype);
    block.rounds_right = op->rounds_right || !is_inexact(op);
    if (kv_has_fast_error(op, spec->tolerance.compute, spec->outputs->dtype)) {
        bound_fast_errors(arguments, estimates);
        block.bound = estimates->bound;
    }
    return block;
}

/* Ops that take integers and give floats convert each operand first. */
static double exact_operand(const kv_spec *spec, kv_number input) {
    return input.is_integer ? kv_number_round(input, spec->outputs->dtype).real : input.real;
}

static int evaluate_exact(const kv_elementwise *op, const double *x, mpfr_t result) {
    if (op->general.exact) {
        /* Near zero, a formula differs from its first term only that many bits further down. */
        if (isfinite(x[0]) && x[0] != 0 && ilogb(x[0]) < 0)
            mpfr_set_prec(result, KV_EXACT_BITS - ilogb(x[0]));
        return op->general.exact(result, x);
    }
    MPFR_DECL_INIT(a, DBL_MANT_DIG);
    MPFR_DECL_INIT(b, DBL_MANT_DIG);
    mpfr_set_d(a, x[0], MPFR_RNDN);
    mpfr_set_d(b, x[1], MPFR_RNDN);
    return op->unary.exact ? op->unary.exact(result, a, MPFR_RNDN)
                           : op->binary.exact(result, a, b, MPFR_RNDN);
}

static void set_from_exact_screen(const kv_spec *spec, const kv_number *inputs, mpfr_t result) {
    kv_arguments arguments;
    kv_estimates estimates;
    estimates.high[0] = NAN; /* stays so for an integer result */
    kv_arguments_set(&arguments, spec, inputs);
    fill_estimates(spec->op->elementwise, &arguments, &estimates);
    mpfr_set_d(result, estimates.high[0], MPFR_RNDN);
    if (estimates.has_low && estimates.low[0] != 0)
        mpfr_add_d(result, result, estimates.low[0], MPFR_RNDN);
}

void kv_elementwise_exact(const kv_spec *spec, const kv_number *inputs, mpfr_t result) {
    const kv_elementwise *op = spec->op->elementwise;
    if (!is_inexact(op)) {
        set_from_exact_screen(spec, inputs, result);
        return;
    }
    double x[GENERAL_ARGUMENTS] = {0};
    for (int k = 0; k < spec->input_count; k++)
        x[k] = exact_operand(spec, inputs[k]);
    append_params(spec, x);
    int ternary = evaluate_exact(op, x, result);
    if (ternary > 0 && !mpfr_zero_p(result))
        mpfr_nextbelow(result);
    else if (ternary < 0 && !mpfr_zero_p(result))
        mpfr_nextabove(result);
}

void kv_inputs_broadcast(const kv_operands *operands, kv_view *broadcast) {
    for (int k = 0; k < operands->spec->input_count; k++) {
        kv_layout wide =
            kv_layout_broadcast(&operands->inputs[k].layout, &operands->spec->outputs->shape);
        broadcast[k] = operands->inputs[k];
        broadcast[k].layout = kv_layout_coalesce(&wide);
    }
}
