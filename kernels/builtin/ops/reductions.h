/* Reductions and the running sum. Integer sums have 64 bits, and wrap. */
#pragma once

#include "kernels/builtin/ops/fold.h"

static void write_real(kv_row *row, double value) {
    real lane = to_lane(value, row->task->dtype);
    kv_row_write_result(row, &lane);
}

static void real_sum(kv_row *row) {
    write_real(row, row_sum(row));
}

static void integer_sum(kv_row *row) {
    uint64_t sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const integer *x = kv_row_read(row, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i++)
            sum += (uint64_t)(int64_t)x[i];
    }
    kv_row_write_result(row, &sum);
}

static void real_mean(kv_row *row) {
    write_real(row, row_mean(row));
}

static void real_var(kv_row *row) {
    double freedom = (double)row->length - row->task->params[1].value;
    write_real(row, row_squares_about(row, row_mean(row)) / (freedom > 0 ? freedom : 0));
}

static void real_amax(kv_row *row) {
    write_real(row, row_maximum(row).value);
}

static void real_amin(kv_row *row) {
    write_real(row, row_extreme(row, -1).value);
}

static void real_argmax(kv_row *row) {
    extreme peak = row_maximum(row);
    const real *x = kv_row_read(row, peak.at);
    int64_t i = 0;
    while (!any((load(x + i) == peak.value) | is_nan(load(x + i))))
        i += LANES;
    while (x[i] < peak.value || (isnan(peak.value) && !isnan(x[i])))
        i++;
    kv_row_write_result(row, &(int64_t){peak.at + i});
}

typedef struct {
    integer value;
    int64_t at;
} integer_extreme;

/* The maximum, or with all of `flip`'s bits set the minimum: complementing reverses the order.
 * Flipping the top bit puts uint64 in the order of int64. */
static integer_extreme row_integer_extreme(kv_row *row, integer flip) {
    integer_extreme best = {SIGN_BIT, 0};
    flip ^= row->task->dtype == KV_UINT64 ? SIGN_BIT : 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const integer *x = kv_row_read(row, at);
        integer peak = SIGN_BIT;
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i++)
            peak = (x[i] ^ flip) > peak ? x[i] ^ flip : peak;
        if (peak > best.value)
            best = (integer_extreme){peak, at};
    }
    return (integer_extreme){best.value ^ flip, best.at};
}

static void integer_amax(kv_row *row) {
    kv_row_write_result(row, &(integer){row_integer_extreme(row, 0).value});
}

static void integer_amin(kv_row *row) {
    kv_row_write_result(row, &(integer){row_integer_extreme(row, -1).value});
}

static void integer_argmax(kv_row *row) {
    integer_extreme peak = row_integer_extreme(row, 0);
    const integer *x = kv_row_read(row, peak.at);
    int64_t i = 0;
    while (x[i] != peak.value)
        i++;
    kv_row_write_result(row, &(int64_t){peak.at + i});
}

/* Two elements a step halve the chain of additions. An odd count's last pair ends in padding. */
static void real_cumsum(kv_row *row) {
    double sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const real *x = kv_row_read(row, at);
        real *out = kv_row_target(row, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i += 2) {
            double first = x[i], pair = first + x[i + 1];
            out[i] = (real)(sum + first);
            sum += pair;
            out[i + 1] = (real)sum;
        }
        kv_row_write(row, at, out);
    }
}

static void integer_cumsum(kv_row *row) {
    uint64_t sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const integer *x = kv_row_read(row, at);
        uint64_t *out = kv_row_target(row, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i++)
            out[i] = sum += (uint64_t)(int64_t)x[i];
        kv_row_write(row, at, out);
    }
}

static const kv_kernel reduction_kernels[] = {
    {"sum", &kv_axis_driver, KV_NUMBERS, .real_row = real_sum, .integer_row = integer_sum,
     .params = {"axis"}},
    {"mean", &kv_axis_driver, KV_FLOATS, .real_row = real_mean, .params = {"axis"}},
    {"var", &kv_axis_driver, KV_FLOATS, .real_row = real_var, .params = {"axis", "correction"}},
    {"amax", &kv_axis_driver, KV_NUMBERS, .real_row = real_amax, .integer_row = integer_amax,
     .params = {"axis"}},
    {"amin", &kv_axis_driver, KV_NUMBERS, .real_row = real_amin, .integer_row = integer_amin,
     .params = {"axis"}},
    {"argmax", &kv_axis_driver, KV_NUMBERS, .real_row = real_argmax, .integer_row = integer_argmax,
     .params = {"axis"}},
    {"cumsum", &kv_axis_driver, KV_NUMBERS, .real_row = real_cumsum, .integer_row = integer_cumsum,
     .params = {"axis"}},
    {0},
};
