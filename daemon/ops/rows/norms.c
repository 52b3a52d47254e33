/* layer_norm and rms_norm: (x - mean) / sqrt(variance + eps) * weight + bias. The second takes the
 * mean to be zero. */
#include "daemon/ops/rows/moments.h"
#include "daemon/ops/rows/pair_sum.h"
#include "daemon/ops/rows/references.h"

enum { WEIGHT = 1, BIAS = 2 };

/* A row's figures, for values multiplied by `scale`. */
typedef struct {
    double scale;
    kv_estimate mean;
    kv_pair factor;                    /* 1 / sqrt(variance + eps) */
    double factor_doubt, factor_error; /* relative */
    bool undefined;
} normaliser;

static bool has_input(const kv_row *row, int k) {
    return k < row->operands->spec->input_count;
}

static double eps_of(const kv_row *row) {
    return row->operands->spec->params[0].real;
}

/* Only layer_norm can have a bias. */
static bool is_centred(const kv_row *row) {
    return row->operands->spec->op->signature->inputs.count > BIAS;
}

static void read_affine(const kv_row *row, int k, int64_t first, int64_t count, double *values) {
    if (has_input(row, k))
        kv_view_read_reals(&row->operands->inputs[k], first, count, values);
    else
        for (int64_t i = 0; i < count; i++)
            values[i] = k == WEIGHT;
}

static normaliser find_normaliser(kv_row *row) {
    bool centred = is_centred(row);
    kv_survey survey = kv_row_survey(row);
    normaliser norm = {.scale = kv_safe_scale(kv_larger(survey.largest, sqrt(eps_of(row))))};
    if (survey.nonfinite != 0) {
        bool has_nan = centred;
        for (kv_row_block block = {0}; !has_nan && kv_row_next(row, &block);)
            for (int64_t i = 0; i < block.count; i++)
                has_nan |= isnan(block.reals[i]) != 0;
        norm.factor = kv_pair_of(has_nan ? NAN : 0);
        return norm;
    }
    if (centred)
        norm.mean = kv_row_mean(row, norm.scale);
    kv_estimate variance = kv_estimate_divide(kv_row_scatter(row, norm.scale, &norm.mean),
                                              kv_pair_of((double)row->rows.length));
    kv_pair padded = kv_pair_add_real(variance.value, eps_of(row) * norm.scale * norm.scale);
    if (norm.scale < 1 && eps_of(row) > 0) /* which scaling may have underflowed */
        padded = kv_pair_add_real(padded, 0x1p-900);

    /* Equal values give 0 / 0 without eps, but anything at all once their mean is rounded. */
    norm.undefined = padded.high == 0 && norm.mean.value.high != 0;
    norm.factor = kv_pair_divide(kv_pair_of(1), kv_pair_sqrt(padded));
    norm.factor_doubt = variance.doubt / padded.high + 0x1p-97;

    /* Merging the moments of parts rounds at the size of a part's mean, which may be any value's.
     */
    if (centred)
        norm.mean.error += 4 * row->arithmetic.unit * survey.largest * norm.scale;

    /* Beyond the variance: its division, adding eps, a root good to 2 ULP, and three products. */
    double share = variance.error / padded.high;
    norm.factor_error =
        share * (1 + share) / 2 + 10 * row->arithmetic.unit + row->arithmetic.approximation;
    return norm;
}

KV_INLINE kv_estimate normalise(const kv_row *row, const normaliser *norm, double x, double weight,
                                double bias) {
    const kv_arithmetic *arithmetic = &row->arithmetic;
    kv_pair distance = kv_pair_add_real(kv_pair_scale(norm->mean.value, -1), x * norm->scale);
    double plain = distance.high * norm->factor.high * weight + bias;
    if (!isfinite(plain))
        return (kv_estimate){.value = kv_pair_of(plain)};

    kv_pair unit = kv_pair_multiply(distance, norm->factor);
    kv_pair scaled = kv_pair_multiply(unit, kv_pair_of(weight));
    double size = fabs(scaled.high), gain = norm->factor.high * fabs(weight);

    /* A kernel may also scale x and the mean apart, and subtract afterwards. */
    double distance_error = norm->mean.error + 4 * arithmetic->unit * fabs(norm->mean.value.high) +
                            arithmetic->flushed * norm->scale;
    kv_estimate y = {kv_pair_add_real(scaled, bias),
                     size * norm->factor_doubt + gain * norm->mean.doubt,
                     size * norm->factor_error + gain * distance_error * (1 + norm->factor_error)};
    y.doubt += size > 0 ? 0x1p-100 * fabs(y.value.high) : 0;
    if (x != 0 && kv_larger(fabs(x * norm->scale), fabs(distance.high)) < 0x1p-900)
        y.doubt += (gain + fabs(weight)) * 0x1p-1070 / (norm->scale < 1 ? norm->scale : 1);
    y.error += 2 * arithmetic->unit * fabs(bias) + arithmetic->flushed * (fabs(unit.high) + 2);

    /* Or it may store the normalised value before it applies the weight. */
    const kv_dtype_traits *stored = &kv_dtypes[row->line.dtype];
    if (has_input(row, WEIGHT))
        y.error +=
            kv_larger(fabs(unit.high), stored->min_normal) * fabs(weight) * (stored->epsilon / 2);
    return y;
}

KV_HOT static void screen(kv_row *row, kv_row_output *output) {
    normaliser norm = find_normaliser(row);
    if (norm.undefined) {
        kv_row_output_undefined(row, output);
        return;
    }
    double weights[KV_BLOCK], biases[KV_BLOCK];
    for (kv_row_block block = {0}; kv_row_next(row, &block);) {
        read_affine(row, WEIGHT, block.first, block.count, weights);
        read_affine(row, BIAS, block.first, block.count, biases);
        for (int64_t i = 0; i < block.count; i++)
            kv_output_estimate(output, kv_row_output_index(row, block.first + i),
                               normalise(row, &norm, block.reals[i], weights[i], biases[i]));
    }
}

static void screen_rstd(kv_row *row, kv_row_output *output) {
    normaliser norm = row->rows.length ? find_normaliser(row) : (normaliser){.undefined = true};
    kv_pair rstd = kv_pair_scale(norm.factor, norm.scale);
    if (norm.undefined || (norm.factor_doubt != 0 && !isfinite(rstd.high)))
        kv_row_output_undefined(row, output);
    else
        kv_output_estimate(
            output, row->number,
            (kv_estimate){rstd, rstd.high * norm.factor_doubt, rstd.high * norm.factor_error});
}

/* Multiplied through by n, so that nothing rounds before it: sqrt(n * scatter + n^2 eps). */
static void exact_root(kv_row *row, kv_row_memo *memo, mpfr_t root) {
    kv_exact_moments(row, is_centred(row), memo);
    mpfr_set_si(root, row->rows.length, MPFR_RNDN);
    mpfr_sqr(root, root, MPFR_RNDN);
    mpfr_mul_d(root, root, eps_of(row), MPFR_RNDN);
    mpfr_add(root, root, memo->second, MPFR_RNDN);
    mpfr_sqrt(root, root, MPFR_RNDN);
}

/* (n x - sum) over that root. */
static void exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result) {
    MPFR_DECL_INIT(root, KV_UNROUNDED_BITS);
    exact_root(row, memo, root);
    mpfr_set_si(result, row->rows.length, MPFR_RNDN);
    mpfr_mul_d(result, result, kv_view_get(&row->line, position).real, MPFR_RNDN);
    mpfr_sub(result, result, memo->first, MPFR_RNDN);

    double weight, bias;
    read_affine(row, WEIGHT, position, 1, &weight);
    read_affine(row, BIAS, position, 1, &bias);
    mpfr_mul_d(result, result, weight, MPFR_RNDN);
    mpfr_div(result, result, root, MPFR_RNDN);
    mpfr_add_d(result, result, bias, MPFR_RNDN);
}

static void exact_rstd(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result) {
    (void)position;
    exact_root(row, memo, result);
    mpfr_si_div(result, row->rows.length, result, MPFR_RNDN);
}

const kv_reference kv_norm_reference = {KV_BOUNDED, KV_COMPUTED_BY(screen, exact)};
const kv_reference kv_rstd_reference = {KV_BOUNDED, KV_COMPUTED_BY(screen_rstd, exact_rstd)};
