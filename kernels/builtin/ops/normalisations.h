/* Softmax and the norms: statistics of a row, then a pass that applies them. */
#pragma once

#include "kernels/builtin/math/exponential.h"
#include "kernels/builtin/ops/fold.h"

/* Leaves e^(x - peak) in `out`. */
static void exponentiate_lanes(const real *x, int64_t count, real peak, real *out) {
    for (int64_t i = 0; i < count; i += LANES)
        store(out + i,
              exp_value(exp_of(at_least(off_zero(load(x + i) - peak), splat(-EXP_LIMIT)))));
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
        int64_t count = kv_round_up(kv_row_count(row, at), KV_GROUP);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            scaled[i] = (real)((x[i] - centre) * rstd);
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
    {"softmax", &kv_axis_driver, KV_FLOATS, .real_row = real_softmax, .params = {"axis"}},
    {"log_softmax", &kv_axis_driver, KV_FLOATS, .real_row = real_log_softmax, .params = {"axis"}},
    {"layer_norm", &kv_norm_driver, KV_FLOATS, .real_row = real_layer_norm, .params = {"eps"},
     .outputs = {KV_VALUES, KV_VALUES, KV_VALUES}},
    {"rms_norm", &kv_norm_driver, KV_FLOATS, .real_row = real_rms_norm, .params = {"eps"},
     .outputs = {KV_VALUES, KV_VALUES}},
    {0},
};
