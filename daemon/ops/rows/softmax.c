/* softmax and log_softmax. With d = x - max x, the results are exp(d) / S and d - log S, where
 * S = sum exp(d). S is kept as 1 + rest, since log S is as small as `rest` is. */
#include "daemon/ops/rows/exact.h"
#include "daemon/ops/rows/pair_sum.h"
#include "daemon/ops/rows/references.h"

#include <float.h>

/* MPFR takes microseconds for an exp, so it leaves longer rows' S to the pairs, at 2^-88. */
enum { LONGEST_FOR_MPFR = 1024 };

typedef struct {
    double highest; /* NaN if the row has one */
    int64_t ties;   /* elements equal to it */
    int64_t rises;  /* of the running maximum */
} row_maximum;

static row_maximum find_row_maximum(kv_row *row) {
    row_maximum top = {.highest = -INFINITY};
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++) {
            double value = block.reals[i];
            if (isnan(value))
                return (row_maximum){.highest = NAN};
            if (value > top.highest)
                top = (row_maximum){value, 0, top.rises + 1};
            top.ties += value == top.highest;
        }
    return top;
}

/* exp(d), but 0 in place of the 1 for each highest element. */
static void rough_exponentials(const kv_terms *self, const double *values, int64_t count,
                               double *high, double *low) {
    for (int64_t i = 0; i < count; i++) {
        kv_pair d = kv_two_sum(values[i], -self->centre.high);
        bool counts = d.high < 0 && d.high > -750;
        high[i] = counts ? exp(d.high) : 0;
        low[i] = counts ? high[i] * d.low : 0;
    }
}

static void precise_exponentials(const kv_terms *self, const double *values, int64_t count,
                                 double *high, double *low) {
    for (int64_t i = 0; i < count; i++) {
        kv_pair d = kv_two_sum(values[i], -self->centre.high);
        high[i] = d.high < 0 ? d.high : -INFINITY;
        low[i] = d.low;
    }
    kv_pairs_exp(high, low, count);
}

typedef struct {
    kv_terms terms;
    double term_doubt; /* relative */
    kv_pair rest;
    double rest_doubt;
    double error; /* of a sound kernel's S, relative */
} denominator;

/* Subtracting the maximum and a change of base each round the argument; exp is good to 3 ULP. */
static double exp_error(const kv_row *row, double distance) {
    return row->arithmetic.unit * (3 * distance + 6);
}

static denominator find_denominator(kv_row *row, const row_maximum *top) {
    bool precise = row->line.dtype == KV_FLOAT64;
    kv_terms rough = {rough_exponentials, 1, kv_pair_of(top->highest)};
    denominator sum = {.terms = rough, .term_doubt = precise ? 0x1p-88 : 0x1p-50};
    if (precise)
        sum.terms.compute = precise_exponentials;
    kv_pair_sum running = kv_sum_row(row, &sum.terms);
    double length = (double)row->rows.length;
    sum.rest = kv_pair_add_real(running.total, (double)(top->ties - 1));
    sum.rest_doubt = kv_pair_sum_doubt(&running) + sum.term_doubt * sum.rest.high;
    if (sum.rest.high < 0x1p-900 && length > 1)
        sum.rest_doubt += 2 * length * DBL_TRUE_MIN;

    /* The mean of |d|, weighted by the results, is at most log n. An online softmax also rescales S
     * each time that the maximum rises. */
    double total = running.sizes.peak = running.sizes.magnitude = 1 + sum.rest.high;
    sum.error = kv_sum_row_error(row, &rough, running.sizes) / total + exp_error(row, log(length)) +
                2 * row->arithmetic.unit * (double)top->rises + 4 * row->arithmetic.flushed;
    return sum;
}

/* What a denominator that is short by this share does to a quotient. Past half, a sequential sum
 * has stalled, and may be short by any factor. */
static double quotient_error(double share) {
    return share < 0.5 ? share / (1 - share) : 4 * share * share;
}

KV_HOT static void softmax_screen(kv_row *row, kv_row_output *output) {
    row_maximum top = find_row_maximum(row);
    if (!isfinite(top.highest)) {
        kv_row_output_all(row, output, NAN);
        return;
    }
    denominator sum = find_denominator(row, &top);
    kv_pair inverse = kv_pair_divide(kv_pair_of(1), kv_pair_add_real(sum.rest, 1));
    double doubt = 2 * sum.term_doubt + sum.rest_doubt * inverse.high;
    double error =
        quotient_error(sum.error) + 4 * row->arithmetic.unit + row->arithmetic.approximation;

    /* Vector exps commonly give zero in place of a subnormal. */
    double underflow = 2 * kv_dtypes[kv_accumulator_of(row->line.dtype)].min_normal;
    double high[KV_BLOCK], low[KV_BLOCK];
    for (kv_row_block block = {0}; kv_row_next(row, &block);) {
        sum.terms.compute(&sum.terms, block.reals, block.count, high, low);
        for (int64_t i = 0; i < block.count; i++) {
            double distance = top.highest - block.reals[i];
            kv_estimate y = {.error = distance < INFINITY ? underflow : 0};
            if (distance < 750) {
                y.value =
                    distance == 0 ? inverse : kv_pair_multiply((kv_pair){high[i], low[i]}, inverse);
                y.doubt = y.value.high > 0 ? doubt * y.value.high : DBL_TRUE_MIN;
                y.error += y.value.high * (error + exp_error(row, distance));
            }
            kv_output_estimate(output, kv_row_output_index(row, block.first + i), y);
        }
    }
}

static void log_softmax_screen(kv_row *row, kv_row_output *output) {
    row_maximum top = find_row_maximum(row);
    if (!isfinite(top.highest)) {
        kv_row_output_all(row, output, NAN);
        return;
    }
    denominator sum = find_denominator(row, &top);
    kv_pair log_sum = kv_pair_log1p(sum.rest);
    double unit = row->arithmetic.unit;
    double doubt = sum.rest_doubt / (1 + sum.rest.high) + 0x1p-65 * log_sum.high;
    double error = quotient_error(sum.error) + 6 * unit * log_sum.high +
                   row->arithmetic.approximation * kv_larger(log_sum.high, 1);
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++) {
            kv_pair d = kv_two_sum(block.reals[i], -top.highest);
            kv_estimate y = {.value = d};
            if (isfinite(d.high)) {
                y.value = kv_pair_add(d, kv_pair_scale(log_sum, -1));
                y.doubt = doubt + 0x1p-100 * fabs(y.value.high);
                y.error = error + 3 * unit * fabs(y.value.high);
            }
            kv_output_estimate(output, kv_row_output_index(row, block.first + i), y);
        }
}

/* exp(value - highest). Where that is far below any dtype's range, only its sign matters. */
static void exact_exponential(mpfr_t result, double value, double highest) {
    if (isfinite(value) && value - highest < -2000) {
        mpfr_set_si_2exp(result, 1, -3000, MPFR_RNDN);
        return;
    }
    mpfr_set_d(result, value, MPFR_RNDN);
    mpfr_sub_d(result, result, highest, MPFR_RNDN);
    mpfr_exp(result, result, MPFR_RNDN);
}

static bool add_rest_by_pairs(kv_row *row, double highest, mpfr_t rest) {
    kv_pair_sum running =
        kv_sum_row(row, &(kv_terms){precise_exponentials, 1, kv_pair_of(highest)});
    if (running.total.high < 0x1p-900)
        return false;
    kv_exact_add(rest, (double[]){running.total.high, running.total.low}, 2);
    return true;
}

/* Leaves the memo with the highest element and `rest`, both NaN if the results are. */
static void exact_denominator(kv_row *row, kv_row_memo *memo) {
    if (memo->seen == row->rows.length)
        return;
    memo->seen = row->rows.length;
    row_maximum top = find_row_maximum(row);
    bool defined = isfinite(top.highest);
    mpfr_set_d(memo->first, defined ? top.highest : NAN, MPFR_RNDN);
    mpfr_set_d(memo->second, defined ? (double)(top.ties - 1) : NAN, MPFR_RNDN);
    if (!defined ||
        (memo->seen > LONGEST_FOR_MPFR && add_rest_by_pairs(row, top.highest, memo->second)))
        return;
    MPFR_DECL_INIT(term, KV_EXACT_BITS);
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++)
            if (block.reals[i] < top.highest) {
                exact_exponential(term, block.reals[i], top.highest);
                mpfr_add(memo->second, memo->second, term, MPFR_RNDN);
            }
}

static void softmax_exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result) {
    exact_denominator(row, memo);
    MPFR_DECL_INIT(term, KV_EXACT_BITS);
    exact_exponential(term, kv_view_get(&row->line, position).real,
                      mpfr_get_d(memo->first, MPFR_RNDN));
    mpfr_add_ui(result, memo->second, 1, MPFR_RNDN);
    mpfr_div(result, term, result, MPFR_RNDN);
}

static void log_softmax_exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result) {
    exact_denominator(row, memo);
    MPFR_DECL_INIT(log_sum, KV_EXACT_BITS);
    mpfr_set(log_sum, memo->second, MPFR_RNDN);
    mpfr_log1p(log_sum, log_sum, MPFR_RNDN);
    mpfr_d_sub(result, kv_view_get(&row->line, position).real, memo->first, MPFR_RNDN);
    mpfr_sub(result, result, log_sum, MPFR_RNDN);
}

/* 16-bit kernels often keep exp(x - max) in the output until they divide, and so round twice. */
const kv_reference kv_softmax_reference = {
    .ulp = 2, .has_bound = true, KV_COMPUTED_BY(softmax_screen, softmax_exact)};
const kv_reference kv_log_softmax_reference = {
    KV_BOUNDED, KV_COMPUTED_BY(log_softmax_screen, log_softmax_exact)};
