#include "daemon/ops/rows/moments.h"

#include "daemon/ops/rows/pair_sum.h"
#include "daemon/ops/rows/references.h"

kv_estimate kv_estimate_divide(kv_estimate estimate, kv_pair divisor) {
    kv_pair quotient = kv_pair_divide(estimate.value, divisor);
    bool exact = quotient.low == 0 && divisor.low == 0 && fabs(quotient.high) > 0x1p-900;
    double rounding = exact ? 0 : 0x1p-100 * fabs(quotient.high);
    return (kv_estimate){quotient, estimate.doubt / divisor.high + rounding,
                         estimate.error / divisor.high};
}

static kv_estimate unscale(kv_estimate estimate, double scale) {
    double back = 1 / scale;
    return (kv_estimate){kv_pair_scale(estimate.value, back), estimate.doubt * back,
                         estimate.error * back};
}

kv_estimate kv_row_mean(kv_row *row, double scale) {
    const kv_arithmetic *arithmetic = &row->arithmetic;
    kv_terms terms = {kv_terms_deviations, .scale = scale};
    kv_pair_sum running = kv_sum_row(row, &terms);
    kv_estimate sum = {running.total, kv_pair_sum_doubt(&running),
                       kv_sum_row_error(row, &terms, running.sizes)};
    kv_estimate mean = kv_estimate_divide(sum, kv_pair_of((double)row->rows.length));
    mean.error += (2 * arithmetic->unit + arithmetic->approximation) * fabs(mean.value.high) +
                  (arithmetic->underflow + 2 * arithmetic->flushed) * scale;
    return mean;
}

/* Welford's method rounds its running mean. Each rounding moves the result by twice itself times
 * the sum of the distances so far, so together they act like the roundings of that sum. */
static double running_mean_error(kv_row *row, double scale, kv_pair mean) {
    if (mean.high == 0)
        return 0;
    kv_pair_sum distances = kv_sum_row(row, &(kv_terms){kv_terms_deviations, scale, mean});
    return 2 * fabs(mean.high) * kv_sum_error(&row->arithmetic, &distances.sizes);
}

kv_estimate kv_row_scatter(kv_row *row, double scale, const kv_estimate *mean) {
    const kv_arithmetic *arithmetic = &row->arithmetic;
    kv_terms terms = {kv_terms_squares, scale, mean->value};
    kv_pair_sum running = kv_sum_row(row, &terms);
    double length = (double)row->rows.length, total = running.total.high;
    double flushed = arithmetic->flushed * scale;

    /* Distances sum to zero, so a shift of the mean counts only squared. */
    double doubt =
        kv_pair_sum_doubt(&running) + 0x1p-98 * total + length * mean->doubt * mean->doubt;
    double error = kv_sum_row_error(row, &terms, running.sizes) + 4 * arithmetic->unit * total +
                   length * mean->error * mean->error +
                   running_mean_error(row, scale, mean->value) +
                   length * (arithmetic->underflow * scale * scale) +
                   flushed * (2 * sqrt(length * total) + length * flushed);
    return (kv_estimate){running.total, doubt, error};
}

static void mean_screen(kv_row *row, kv_row_output *output) {
    kv_survey survey = kv_row_survey(row);
    double scale = kv_safe_scale(survey.largest);
    if (survey.nonfinite != 0 || row->rows.length == 0)
        kv_output_real(output, row->number, row->rows.length ? survey.nonfinite : NAN);
    else
        kv_output_estimate(output, row->number, unscale(kv_row_mean(row, scale), scale));
}

/* Welford's method turns an infinity into NaN, and gives an empty row whatever it started from.
 * Merging the means of parts rounds at the size of a part's, which may be any value's. */
static void running_mean_screen(kv_row *row, kv_row_output *output) {
    kv_survey survey = kv_row_survey(row);
    double scale = kv_safe_scale(survey.largest);
    if (survey.nonfinite != 0 || row->rows.length == 0) {
        kv_row_output_undefined(row, output);
        return;
    }
    kv_estimate mean = unscale(kv_row_mean(row, scale), scale);
    mean.error += 4 * row->arithmetic.unit * survey.largest;
    kv_output_estimate(output, row->number, mean);
}

static kv_pair degrees_of_freedom(const kv_spec *spec, int64_t length) {
    return kv_two_sum((double)length, -spec->params[1].real);
}

static void var_screen(kv_row *row, kv_row_output *output) {
    kv_survey survey = kv_row_survey(row);
    if (survey.nonfinite != 0 || row->rows.length == 0) {
        kv_output_real(output, row->number, NAN);
        return;
    }
    double scale = kv_safe_scale(survey.largest);
    kv_estimate mean = kv_row_mean(row, scale), scatter = kv_row_scatter(row, scale, &mean);
    kv_pair freedom = degrees_of_freedom(row->operands->spec, row->rows.length);
    if (freedom.high <= 0) {
        kv_output_real(output, row->number, scatter.value.high > 0 ? INFINITY : NAN);
        return;
    }
    kv_estimate variance = kv_estimate_divide(scatter, freedom);
    variance.error +=
        (3 * row->arithmetic.unit + row->arithmetic.approximation) * variance.value.high;
    kv_output_estimate(output, row->number, unscale(unscale(variance, scale), scale));
}

/* Dividing by no degrees of freedom gives NaN or infinity, as rounding leaves the scatter. */
static bool var_accepts(const kv_operands *operands, const kv_miss *miss) {
    int64_t length = kv_rows_of(operands->spec->inputs).length;
    return !miss->is_strict && length > 1 && degrees_of_freedom(operands->spec, length).high <= 0 &&
           (isnan(miss->actual.real) || miss->actual.real == INFINITY);
}

void kv_exact_moments(kv_row *row, bool centred, kv_row_memo *memo) {
    if (memo->seen == row->rows.length)
        return;
    for (kv_row_block block = {0}; kv_row_next(row, &block);) {
        if (centred)
            kv_exact_add(memo->first, block.reals, block.count);
        kv_exact_add_products(memo->second, block.reals, block.reals, block.count);
    }
    memo->seen = row->rows.length;
    mpfr_mul_si(memo->second, memo->second, memo->seen, MPFR_RNDN);
    mpfr_fms(memo->second, memo->first, memo->first, memo->second, MPFR_RNDN);
    mpfr_abs(memo->second, memo->second, MPFR_RNDN);
}

static void mean_exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result) {
    kv_sum_exact(row, position, memo, result);
    mpfr_div_si(result, result, row->rows.length, MPFR_RNDN);
}

static void var_exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result) {
    (void)position;
    kv_exact_moments(row, true, memo);
    kv_pair freedom = degrees_of_freedom(row->operands->spec, row->rows.length);
    mpfr_set_zero(result, 1);
    if (freedom.high > 0)
        kv_exact_add(result, (double[]){freedom.high, freedom.low}, 2);
    mpfr_mul_si(result, result, row->rows.length, MPFR_RNDN);
    mpfr_div(result, memo->second, result, MPFR_RNDN);
}

const kv_reference kv_mean_reference = {KV_BOUNDED, KV_COMPUTED_BY(mean_screen, mean_exact)};
const kv_reference kv_running_mean_reference = {KV_BOUNDED,
                                                KV_COMPUTED_BY(running_mean_screen, mean_exact)};
const kv_reference kv_var_reference = {KV_BOUNDED, KV_COMPUTED_BY(var_screen, var_exact),
                                       .accepts = var_accepts};
