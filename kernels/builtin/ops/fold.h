/* Sums and extremes of a row. Sums are kept in doubles whatever the lanes, so squares of floats
 * neither overflow nor vanish. */
#pragma once

#include "kernels/builtin/drivers/rows.h"
#include "kernels/builtin/ops/logic.h"

enum { DOUBLES = VECTOR_BYTES / sizeof(double), CHAINS = 4 /* independent, to hide latency */ };

typedef double vdouble __attribute__((vector_size(VECTOR_BYTES)));

KV_INLINE vdouble load_doubles(const real *from) {
    vdouble wide = {0};
    for (int lane = 0; lane < DOUBLES; lane++)
        wide[lane] = from[lane];
    return wide;
}

/* The sum of x - centre, or of its squares. */
KV_INLINE double sum_about(const real *x, int64_t count, double centre, bool squared) {
    vdouble sums[CHAINS] = {0};
    int64_t i = 0;
    for (; i + CHAINS * DOUBLES <= count; i += CHAINS * DOUBLES)
        for (int chain = 0; chain < CHAINS; chain++) {
            if (chain * DOUBLES * sizeof(real) % CACHE_LINE == 0)
                fetch_ahead(x + i + chain * DOUBLES);
            vdouble term = load_doubles(x + i + chain * DOUBLES) - centre;
            sums[chain] += squared ? term * term : term;
        }
    vdouble merged = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    double sum = 0;
    for (int lane = 0; lane < DOUBLES; lane++)
        sum += merged[lane];
    for (; i < count; i++)
        sum += squared ? (x[i] - centre) * (x[i] - centre) : x[i] - centre;
    return sum;
}

static double sum_lanes(const real *x, int64_t count) {
    return sum_about(x, count, 0, false);
}

static double row_sum(kv_kernel_row *row) {
    double sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK)
        sum += sum_lanes(kv_row_read(row, at), kv_row_count(row, at));
    return sum;
}

static double row_mean(kv_kernel_row *row) {
    return row_sum(row) / (double)row->length;
}

static double row_squares_about(kv_kernel_row *row, double centre) {
    double sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK)
        sum += sum_about(kv_row_read(row, at), kv_row_count(row, at), centre, true);
    return sum;
}

/* Negating is exact and quick, where multiplying a subnormal is slow. */
KV_INLINE vreal times_sign(vreal x, real sign) {
    return sign < 0 ? -x : x;
}

/* The largest of sign * x: NaN if any is. */
KV_INLINE real signed_peak(const real *x, int64_t count, real sign) {
    vreal peaks[2] = {splat(-INFINITY), splat(-INFINITY)};
    vint nans = {0};
    int64_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES)
        for (int chain = 0; chain < 2; chain++) {
            if (chain * VECTOR_BYTES % CACHE_LINE == 0)
                fetch_ahead(x + i + chain * LANES);
            vreal lanes = times_sign(load(x + i + chain * LANES), sign);
            peaks[chain] = at_least(lanes, peaks[chain]);
            nans |= is_nan(lanes);
        }
    if (any(nans))
        return NAN;
    vreal merged = at_least(peaks[0], peaks[1]);
    real peak = -INFINITY;
#pragma omp simd reduction(max : peak)
    for (int lane = 0; lane < LANES; lane++)
        peak = merged[lane] > peak ? merged[lane] : peak;
    for (; i < count; i++)
        peak = x[i] * sign > peak || isnan(x[i]) ? x[i] * sign : peak;
    return peak;
}

/* A row's extreme value, and the first chunk that holds it. */
typedef struct {
    real value;
    int64_t at;
} extreme;

KV_INLINE extreme row_extreme(kv_kernel_row *row, real sign) {
    extreme best = {-INFINITY, 0};
    for (int64_t at = 0; at < row->length && !isnan(best.value); at += KV_CHUNK) {
        real peak = signed_peak(kv_row_read(row, at), kv_row_count(row, at), sign);
        if (!(peak <= best.value))
            best = (extreme){peak, at};
    }
    return (extreme){best.value * sign, best.at};
}

static extreme row_maximum(kv_kernel_row *row) {
    return row_extreme(row, 1);
}

static extreme row_minimum(kv_kernel_row *row) {
    return row_extreme(row, -1);
}

/* Rounds once, to the output's dtype. Does nothing if the call lacks the output. */
KV_INLINE void write_real(kv_kernel_row *row, int output, double value) {
    if (output >= row->task->call->output_count)
        return;
    real lane = to_lane(value, row->outputs[output].view.dtype);
    kv_row_write_result(row, output, &lane);
}
