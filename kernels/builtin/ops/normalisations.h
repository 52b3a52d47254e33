/* Softmax and the norms: statistics of a row, then a pass that applies them. */
#pragma once

#include "kernels/builtin/math/exponential.h"
#include "kernels/builtin/ops/fold.h"

/* Leaves e^(x - peak) for one chunk in its target. */
static real *exponentiate(kv_row *row, int64_t at, real peak) {
    const real *x = kv_row_read(row, at);
    real *out = kv_row_target(row, at);
    for (int64_t i = 0, count = kv_row_count(row, at); i < count; i += LANES)
        store(out + i, exp_value(exp_of(at_least(load(x + i) - peak, splat(-EXP_LIMIT)))));
    return out;
}

static double sum_exponentials(kv_row *row, real peak) {
    double sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK)
        sum += sum_lanes(exponentiate(row, at, peak), kv_row_count(row, at));
    return sum;
}

/* A row of one chunk still has its exponentials from summing them. */
static void real_softmax(kv_row *row) {
    real peak = row_maximum(row).value, share = (real)(1 / sum_exponentials(row, peak));
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        real *out = row->length > KV_CHUNK ? exponentiate(row, at, peak) : kv_row_target(row, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i += LANES)
            store(out + i, load(out + i) * share);
        kv_row_write(row, at, out);
    }
}

static void real_log_softmax(kv_row *row) {
    real peak = row_maximum(row).value, offset = (real)Sleef_log_u10(sum_exponentials(row, peak));
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const real *x = kv_row_read(row, at);
        real *out = kv_row_target(row, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i += LANES)
            store(out + i, load(x + i) - peak - offset);
        kv_row_write(row, at, out);
    }
}

/* (x - centre) / sqrt(its mean square + eps), times the weight, plus the bias. */
static void normalise(kv_row *row, double centre) {
    double spread = row_squares_about(row, centre) / (double)row->length;
    double factor = 1 / sqrt(spread + row->task->params[0].value);
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const real *x = kv_row_read(row, at);
        const real *weight = kv_row_read_shared(row, 1, at), *bias = kv_row_read_shared(row, 2, at);
        real *out = kv_row_target(row, at);
        int64_t count = kv_round_up(kv_row_count(row, at), KV_GROUP);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            out[i] = (real)((x[i] - centre) * factor);
        for (int64_t i = 0; weight && i < count; i += LANES)
            store(out + i,
                  mul_add(load(out + i), load(weight + i), bias ? load(bias + i) : splat(-0.0F)));
        kv_row_write(row, at, out);
    }
}

static void real_layer_norm(kv_row *row) {
    normalise(row, row_mean(row));
}

static void real_rms_norm(kv_row *row) {
    normalise(row, 0);
}

static const kv_kernel normalisation_kernels[] = {
    {"softmax", &kv_axis_driver, KV_FLOATS, .real_row = real_softmax, .params = {"axis"}},
    {"log_softmax", &kv_axis_driver, KV_FLOATS, .real_row = real_log_softmax, .params = {"axis"}},
    {"layer_norm", &kv_norm_driver, KV_FLOATS, .real_row = real_layer_norm, .params = {"eps"}},
    {"rms_norm", &kv_norm_driver, KV_FLOATS, .real_row = real_rms_norm, .params = {"eps"}},
    {0},
};
