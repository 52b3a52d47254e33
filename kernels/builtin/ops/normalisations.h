/* Softmax and the norms: statistics of a row, then a pass that applies them. */
#pragma once

#include "kernels/builtin/math/exponential.h"
#include "kernels/builtin/ops/columns.h"
#include "kernels/builtin/ops/fold.h"

KV_INLINE vreal exp_below(vreal x, vreal peak) {
    return exp_value(exp_of(at_least(off_zero(x - peak), splat(-EXP_LIMIT))));
}

/* Leaves e^(x - peak) in `out`. */
static void exponentiate_lanes(const real *x, int64_t count, real peak, real *out) {
    for (int64_t i = 0; i < count; i += LANES)
        store(out + i, exp_below(load(x + i), splat(peak)));
}

static void exponentiate(kv_kernel_row *row, int64_t at, real peak, real *out) {
    exponentiate_lanes(kv_row_read(row, at), kv_row_count(row, at), peak, out);
}

/* Each chunk's exponentials pass through `terms`. */
static double sum_exponentials(kv_kernel_row *row, real peak, real *terms) {
    double sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        exponentiate(row, at, peak, terms);
        sum += sum_lanes(terms, kv_row_count(row, at));
    }
    return sum;
}

/* A row of one chunk keeps its exponentials from summing them. */
static void real_softmax(kv_kernel_row *row) {
    _Alignas(VECTOR_BYTES) real spare[KV_CHUNK];
    bool is_long = row->length > KV_CHUNK;
    real peak = row_maximum(row).value;
    real share =
        (real)(1 / sum_exponentials(row, peak, is_long ? spare : kv_row_target(row, 0, 0)));
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        real *out = kv_row_target(row, 0, at);
        if (is_long)
            exponentiate(row, at, peak, out);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i += LANES)
            store(out + i, load(out + i) * share);
        kv_row_write(row, 0, at, out);
    }
}

static void real_log_softmax(kv_kernel_row *row) {
    _Alignas(VECTOR_BYTES) real terms[KV_CHUNK];
    real peak = row_maximum(row).value;
    real offset = (real)Sleef_log_u10(sum_exponentials(row, peak, terms));
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const real *x = kv_row_read(row, at);
        real *out = kv_row_target(row, 0, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i += LANES)
            store(out + i, load(x + i) - peak - offset);
        kv_row_write(row, 0, at, out);
    }
}

NOT_INLINED void exponentiate_line(kv_kernel_band *band, int64_t line, const real *peaks,
                                   real *out) {
    const real *x = kv_band_read(band, line);
    for (int64_t i = 0, count = kv_band_lanes(band); i < count; i += LANES) {
        fetch_ahead(x + i);
        fetch_ahead(out + i);
        store(out + i, exp_below(load(x + i), load(peaks + i)));
    }
}

NOT_INLINED void sum_column_exponentials(kv_kernel_band *band, real *peaks, double *sums) {
    BAND_ARRAY(real, terms);
    find_column_peaks(band, peaks);
    clear_band(band, sums);
    for (int64_t line = 0; line < band->length; line++) {
        exponentiate_line(band, line, peaks, terms);
        add_line(terms, kv_band_lanes(band), sums);
    }
}

static void real_column_softmax(kv_kernel_band *band) {
    BAND_ARRAY(real, peaks);
    BAND_ARRAY(real, shares);
    BAND_ARRAY(double, sums);
    sum_column_exponentials(band, peaks, sums);
    for (int64_t i = 0; i < kv_band_lanes(band); i++)
        shares[i] = (real)(1 / sums[i]);
    for (int64_t line = 0; line < band->length; line++) {
        real *out = kv_band_target(band, line);
        exponentiate_line(band, line, peaks, out);
        for (int64_t i = 0, count = kv_band_lanes(band); i < count; i += LANES)
            store(out + i, load(out + i) * load(shares + i));
        kv_band_write(band, line, out);
    }
}

static void real_column_log_softmax(kv_kernel_band *band) {
    BAND_ARRAY(real, peaks);
    BAND_ARRAY(real, offsets);
    BAND_ARRAY(double, sums);
    sum_column_exponentials(band, peaks, sums);
    for (int64_t i = 0; i < kv_band_lanes(band); i++)
        offsets[i] = (real)Sleef_log_u10(sums[i]);
    for (int64_t line = 0; line < band->length; line++) {
        const real *x = kv_band_read(band, line);
        real *out = kv_band_target(band, line);
        for (int64_t i = 0, count = kv_band_lanes(band); i < count; i += LANES)
            store(out + i, load(x + i) - load(peaks + i) - load(offsets + i));
        kv_band_write(band, line, out);
    }
}

KV_INLINE bool is_moderate(double value) {
    return fabs(value) > 0x1p-60 && fabs(value) < 0x1p60;
}

/* (x - centre) * rstd. Lanes are twice as quick as doubles, where their range is ample. */
static void standardise(const real *x, int64_t count, double centre, double rstd, real *out) {
    if (is_moderate(rstd) && (centre == 0 || is_moderate(centre))) {
        real high = (real)centre, low = (real)(centre - high);
        for (int64_t i = 0; i < count; i += LANES) {
            fetch_ahead(out + i);
            store(out + i, (load(x + i) - high - low) * (real)rstd);
        }
    } else {
#pragma omp simd
        for (int64_t i = 0; i < kv_in_whole_groups(count); i++)
            out[i] = (real)((x[i] - centre) * rstd);
    }
}

/* (x - centre) * rstd, times the weight, plus the bias. Gives rstd, which is 1 / sqrt(the mean
 * square of x - centre, plus eps). */
static double normalise(kv_kernel_row *row, double centre) {
    _Alignas(VECTOR_BYTES) real spare[KV_CHUNK];
    double spread = row_squares_about(row, centre) / (double)row->length;
    double rstd = 1 / sqrt(spread + row->task->params[0].value);
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const real *x = kv_row_read(row, at);
        const real *weight = kv_row_read_shared(row, 1, at), *bias = kv_row_read_shared(row, 2, at);
        real *out = kv_row_target(row, 0, at);
        real *scaled = weight && (out == weight || out == bias) ? spare : out;
        int64_t count = kv_in_whole_groups(kv_row_count(row, at));
        standardise(x, count, centre, rstd, scaled);
        for (int64_t i = 0; weight && i < count; i += LANES)
            store(out + i, mul_add(load(scaled + i), load(weight + i),
                                   bias ? load(bias + i) : splat(-0.0F)));
        kv_row_write(row, 0, at, out);
    }
    return rstd;
}

static void real_layer_norm(kv_kernel_row *row) {
    double mean = row_mean(row);
    write_real(row, 1, mean);
    write_real(row, 2, normalise(row, mean));
}

static void real_rms_norm(kv_kernel_row *row) {
    write_real(row, 1, normalise(row, 0));
}

static const kv_kernel normalisation_kernels[] = {
    {"softmax", &kv_axis_driver, KV_FLOATS, .real_row = real_softmax,
     .real_band = real_column_softmax, .params = {"axis"}},
    {"log_softmax", &kv_axis_driver, KV_FLOATS, .real_row = real_log_softmax,
     .real_band = real_column_log_softmax, .params = {"axis"}},
    {"layer_norm", &kv_norm_driver, KV_FLOATS, .real_row = real_layer_norm, .params = {"eps"},
     .outputs = {KV_VALUES, KV_VALUES, KV_VALUES}},
    {"rms_norm", &kv_norm_driver, KV_FLOATS, .real_row = real_rms_norm, .params = {"eps"},
     .outputs = {KV_VALUES, KV_VALUES}},
    {0},
};
