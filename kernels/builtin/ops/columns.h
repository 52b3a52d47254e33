/* Reductions and the running sum, down a band of columns. As for rows, sums are kept in doubles,
 * and integer sums wrap to their output's dtype. */
#pragma once

#include "kernels/builtin/drivers/columns.h"
#include "kernels/builtin/ops/logic.h"

#define BAND_ARRAY(type, name) _Alignas(VECTOR_BYTES) type name[KV_BAND_WIDTH]

static void clear_band(const kv_kernel_band *band, void *sums) {
    memset(sums, 0, (size_t)kv_band_lanes(band) * sizeof(double));
}

NOT_INLINED void fill_band(const kv_kernel_band *band, vreal value, real *lanes) {
    for (int64_t i = 0; i < kv_band_lanes(band); i += LANES)
        store(lanes + i, value);
}

NOT_INLINED void add_line(const real *x, int64_t count, double *sums) {
    for (int64_t start = 0; start < count; start += KV_GROUP) {
        fetch_group_ahead(x + start);
#pragma omp simd
        for (int64_t i = start; i < start + KV_GROUP; i++)
            sums[i] += x[i];
    }
}

NOT_INLINED void sum_columns(kv_kernel_band *band, double divisor, double *sums) {
    clear_band(band, sums);
    for (int64_t line = 0; line < band->length; line++)
        add_line(kv_band_read(band, line), kv_band_lanes(band), sums);
    for (int64_t i = 0; divisor != 1 && i < kv_band_lanes(band); i++)
        sums[i] /= divisor;
}

/* Rounds once, to the output's dtype. Does nothing if the call lacks the output. */
NOT_INLINED void write_column_results(kv_kernel_band *band, int output, const double *values) {
    BAND_ARRAY(real, lanes);
    if (output >= band->task->call->output_count)
        return;
    for (int64_t i = 0; i < kv_band_lanes(band); i++)
        lanes[i] = to_lane(values[i], band->outputs[output].view.dtype);
    kv_band_write_results(band, output, lanes);
}

/* Floats have digits enough to sum a few lines of 16-bit values, and are twice as quick as doubles.
 * False if a sum is not finite, as they may overflow. */
static bool sum_columns_quickly(kv_kernel_band *band, double *sums) {
    enum { FEW_LINES = 32 };
    BAND_ARRAY(real, few);
    clear_band(band, sums);
    for (int64_t top = 0; top < band->length; top += FEW_LINES) {
        fill_band(band, splat(0), few);
        for (int64_t line = top; line < kv_min(top + FEW_LINES, band->length); line++) {
            const real *x = kv_band_read(band, line);
            for (int64_t i = 0, count = kv_band_lanes(band); i < count; i += LANES)
                store(few + i, load(few + i) + load(x + i));
        }
        add_line(few, kv_band_lanes(band), sums);
    }
    bool is_finite = true;
    for (int64_t i = 0; i < kv_band_lanes(band); i++)
        is_finite &= fabs(sums[i]) <= DBL_MAX;
    return is_finite;
}

static void real_column_sum(kv_kernel_band *band) {
    BAND_ARRAY(double, sums);
    if (KV_LANE_BITS == 64 || band->task->dtype == KV_FLOAT32 || !sum_columns_quickly(band, sums))
        sum_columns(band, 1, sums);
    write_column_results(band, 0, sums);
}

static void real_column_mean(kv_kernel_band *band) {
    BAND_ARRAY(double, means);
    sum_columns(band, (double)band->length, means);
    write_column_results(band, 0, means);
}

static void real_column_var(kv_kernel_band *band) {
    BAND_ARRAY(double, means);
    BAND_ARRAY(double, squares);
    sum_columns(band, (double)band->length, means);
    clear_band(band, squares);
    for (int64_t line = 0; line < band->length; line++) {
        const real *x = kv_band_read(band, line);
#pragma omp simd
        for (int64_t i = 0; i < kv_band_lanes(band); i++)
            squares[i] += (x[i] - means[i]) * (x[i] - means[i]);
    }
    double freedom = (double)band->length - band->task->params[1].value;
    for (int64_t i = 0; i < kv_band_lanes(band); i++)
        squares[i] /= freedom > 0 ? freedom : 0;
    write_column_results(band, 0, squares);
    write_column_results(band, 1, means);
}

static void real_column_cumsum(kv_kernel_band *band) {
    BAND_ARRAY(double, sums);
    clear_band(band, sums);
    for (int64_t line = 0; line < band->length; line++) {
        add_line(kv_band_read(band, line), kv_band_lanes(band), sums);
        real *out = kv_band_target(band, line);
        for (int64_t i = 0, count = kv_band_lanes(band); i < count; i++)
            out[i] = (real)sums[i];
        kv_band_write(band, line, out);
    }
}

NOT_INLINED void add_integer_line(kv_kernel_band *band, int64_t line, uint64_t *sums) {
    const integer *x = kv_band_read(band, line);
    int64_t count = kv_band_lanes(band);
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        sums[i] += (uint64_t)(int64_t)x[i];
}

NOT_INLINED void wrap_sums(const kv_kernel_band *band, const uint64_t *sums, void *lanes) {
    size_t lane_size = band->outputs->lane_size;
    for (int64_t i = 0, count = kv_band_lanes(band); i < count; i++)
        kv_set_lane(lanes, lane_size, i, sums[i]);
}

static void integer_column_sum(kv_kernel_band *band) {
    BAND_ARRAY(uint64_t, sums);
    BAND_ARRAY(uint64_t, lanes);
    clear_band(band, sums);
    for (int64_t line = 0; line < band->length; line++)
        add_integer_line(band, line, sums);
    wrap_sums(band, sums, lanes);
    kv_band_write_results(band, 0, lanes);
}

static void integer_column_cumsum(kv_kernel_band *band) {
    BAND_ARRAY(uint64_t, sums);
    clear_band(band, sums);
    for (int64_t line = 0; line < band->length; line++) {
        add_integer_line(band, line, sums);
        void *out = kv_band_target(band, line);
        wrap_sums(band, sums, out);
        kv_band_write(band, line, out);
    }
}

/* Either result may be NULL. A NaN sets all of an extreme's bits, which nothing then replaces. */
KV_INLINE void find_column_extremes(kv_kernel_band *band, real *least, real *most) {
    if (least)
        fill_band(band, splat(INFINITY), least);
    if (most)
        fill_band(band, splat(-INFINITY), most);
    for (int64_t line = 0; line < band->length; line++) {
        const real *lanes = kv_band_read(band, line);
        for (int64_t i = 0, count = kv_band_lanes(band); i < count; i += LANES) {
            fetch_ahead(lanes + i);
            vreal x = load(lanes + i);
            if (least)
                store(least + i, (vreal)((vint)at_most(load(least + i), x) | is_nan(x)));
            if (most)
                store(most + i, (vreal)((vint)at_least(load(most + i), x) | is_nan(x)));
        }
    }
}

NOT_INLINED void find_column_peaks(kv_kernel_band *band, real *peaks) {
    find_column_extremes(band, NULL, peaks);
}

static void real_column_amax(kv_kernel_band *band) {
    BAND_ARRAY(real, most);
    find_column_peaks(band, most);
    kv_band_write_results(band, 0, most);
}

static void real_column_amin(kv_kernel_band *band) {
    BAND_ARRAY(real, least);
    find_column_extremes(band, least, NULL);
    kv_band_write_results(band, 0, least);
}

static void real_column_aminmax(kv_kernel_band *band) {
    BAND_ARRAY(real, least);
    BAND_ARRAY(real, most);
    find_column_extremes(band, least, most);
    kv_band_write_results(band, 0, least);
    kv_band_write_results(band, 1, most);
}

/* The maxima, or with all of `flip`'s bits set the minima: complementing reverses the order.
 * Flipping the top bit puts uint64 in the order of int64. */
NOT_INLINED void write_integer_extremes(kv_kernel_band *band, int output, integer flip) {
    BAND_ARRAY(integer, peaks);
    BAND_ARRAY(uint64_t, lanes);
    if (output >= band->task->call->output_count)
        return;
    int64_t count = kv_band_lanes(band);
    flip ^= band->task->dtype == KV_UINT64 ? SIGN_BIT : 0;
    for (int64_t i = 0; i < count; i++)
        peaks[i] = SIGN_BIT;
    for (int64_t line = 0; line < band->length; line++) {
        const integer *x = kv_band_read(band, line);
        for (int64_t i = 0; i < count; i++)
            peaks[i] = (x[i] ^ flip) > peaks[i] ? x[i] ^ flip : peaks[i];
    }
    for (int64_t i = 0; i < count; i++)
        kv_set_lane(lanes, band->outputs[output].lane_size, i,
                    (uint64_t)(int64_t)(peaks[i] ^ flip));
    kv_band_write_results(band, output, lanes);
}

static void integer_column_amax(kv_kernel_band *band) {
    write_integer_extremes(band, 0, 0);
}

static void integer_column_amin(kv_kernel_band *band) {
    write_integer_extremes(band, 0, -1);
}

static void integer_column_aminmax(kv_kernel_band *band) {
    write_integer_extremes(band, 0, -1);
    write_integer_extremes(band, 1, 0);
}
