/* Reductions and the running sum. Integer sums wrap to their output's dtype. */
#pragma once

#include "kernels/builtin/ops/columns.h"
#include "kernels/builtin/ops/fold.h"

#if KV_LANE_BITS == 32
/* Widening bfloat16 to lanes and then to doubles takes longer than reading it. Floats have digits
 * enough for a chunk's sum, but may overflow. */
static double sum_bfloat16s(const uint16_t *x, int64_t count) {
    vreal sums[CHAINS] = {0};
    int64_t i = 0;
    for (; i + CHAINS * LANES <= count; i += CHAINS * LANES)
        for (int chain = 0; chain < CHAINS; chain += 2) {
            fetch_ahead(x + i + chain * LANES);
            bfloat16_pairs pairs = load_bfloat16s(x + i + chain * LANES);
            sums[chain] += pairs.even;
            sums[chain + 1] += pairs.odd;
        }
    vreal merged = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    double sum = 0;
    for (int lane = 0; lane < LANES; lane += 2)
        sum += (double)merged[lane] + merged[lane + 1];
    for (; i < count; i++)
        sum += kv_bits_float((uint32_t)x[i] << 16);
    return sum;
}

/* Not finite if the row needs summing the usual way. */
static double quick_sum(kv_kernel_row *row) {
    if (row->task->dtype != KV_BFLOAT16)
        return NAN;
    const uint16_t *x = kv_operand_stored(row->inputs, row->index * row->length, row->length);
    if (!x)
        return NAN;
    double sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK)
        sum += sum_bfloat16s(x + at, kv_row_count(row, at));
    return sum;
}
#endif

static void real_sum(kv_kernel_row *row) {
    double sum = BY_WIDTH(quick_sum(row), NAN);
    write_real(row, 0, isfinite(sum) ? sum : row_sum(row));
}

static void integer_sum(kv_kernel_row *row) {
    uint64_t sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const integer *x = kv_row_read(row, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i++)
            sum += (uint64_t)(int64_t)x[i];
    }
    kv_row_write_integer(row, 0, (int64_t)sum);
}

static void real_mean(kv_kernel_row *row) {
    write_real(row, 0, row_mean(row));
}

static void real_var(kv_kernel_row *row) {
    double freedom = (double)row->length - row->task->params[1].value, mean = row_mean(row);
    write_real(row, 0, row_squares_about(row, mean) / (freedom > 0 ? freedom : 0));
    write_real(row, 1, mean);
}

static void real_amax(kv_kernel_row *row) {
    write_real(row, 0, row_maximum(row).value);
}

static void real_amin(kv_kernel_row *row) {
    write_real(row, 0, row_minimum(row).value);
}

/* Without a branch, which would be mispredicted. */
KV_INLINE integer first_set(vint mask) {
    integer first = LANES;
#pragma omp simd reduction(min : first)
    for (int lane = 0; lane < LANES; lane++) {
        integer place = mask[lane] ? lane : LANES;
        first = place < first ? place : first;
    }
    return first;
}

/* Narrows an extreme's place from its chunk to the first element that has it. Zeros of both signs
 * tie, so the value becomes that element's. */
KV_INLINE extreme locate(kv_kernel_row *row, extreme peak) {
    const real *x = kv_row_read(row, peak.at);
    int64_t i = 0;
    if (isnan(peak.value)) {
        while (!isnan(x[i]))
            i++;
    } else {
        for (; !any(load(x + i) == peak.value); i += LANES)
            fetch_ahead(x + kv_row_count(row, peak.at) + i);
        i += first_set(load(x + i) == peak.value);
    }
    return (extreme){x[i], peak.at + i};
}

static void real_argmax(kv_kernel_row *row) {
    kv_row_write_integer(row, 0, locate(row, row_maximum(row)).at);
}

static void write_extreme(kv_kernel_row *row, extreme found) {
    write_real(row, 0, found.value);
    kv_row_write_integer(row, 1, found.at);
}

static void real_max(kv_kernel_row *row) {
    write_extreme(row, locate(row, row_maximum(row)));
}

static void real_min(kv_kernel_row *row) {
    write_extreme(row, locate(row, row_minimum(row)));
}

typedef struct {
    integer value;
    int64_t at;
} integer_extreme;

/* The maximum, or with all of `flip`'s bits set the minimum: complementing reverses the order.
 * Flipping the top bit puts uint64 in the order of int64. */
NOT_INLINED integer_extreme row_integer_extreme(kv_kernel_row *row, integer flip) {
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

static void integer_amax(kv_kernel_row *row) {
    kv_row_write_integer(row, 0, row_integer_extreme(row, 0).value);
}

static void integer_amin(kv_kernel_row *row) {
    kv_row_write_integer(row, 0, row_integer_extreme(row, -1).value);
}

KV_INLINE integer_extreme locate_integer(kv_kernel_row *row, integer_extreme peak) {
    const integer *x = kv_row_read(row, peak.at);
    int64_t i = 0;
    while (x[i] != peak.value)
        i++;
    return (integer_extreme){peak.value, peak.at + i};
}

static void integer_argmax(kv_kernel_row *row) {
    kv_row_write_integer(row, 0, locate_integer(row, row_integer_extreme(row, 0)).at);
}

static void write_integer_extreme(kv_kernel_row *row, integer_extreme found) {
    kv_row_write_integer(row, 0, found.value);
    kv_row_write_integer(row, 1, found.at);
}

static void integer_max(kv_kernel_row *row) {
    write_integer_extreme(row, locate_integer(row, row_integer_extreme(row, 0)));
}

static void integer_min(kv_kernel_row *row) {
    write_integer_extreme(row, locate_integer(row, row_integer_extreme(row, -1)));
}

/* Two elements a step halve the chain of additions. An odd count's last pair ends in padding. */
static void real_cumsum(kv_kernel_row *row) {
    double sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const real *x = kv_row_read(row, at);
        real *out = kv_row_target(row, 0, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i += 2) {
            double first = x[i], pair = first + x[i + 1];
            out[i] = (real)(sum + first);
            sum += pair;
            out[i + 1] = (real)sum;
        }
        kv_row_write(row, 0, at, out);
    }
}

static void integer_cumsum(kv_kernel_row *row) {
    size_t lane_size = row->outputs[0].lane_size;
    uint64_t sum = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const integer *x = kv_row_read(row, at);
        void *out = kv_row_target(row, 0, at);
        for (int64_t i = 0, count = kv_row_count(row, at); i < count; i++) {
            sum += (uint64_t)(int64_t)x[i];
            kv_set_lane(out, lane_size, i, sum);
        }
        kv_row_write(row, 0, at, out);
    }
}

static void real_aminmax(kv_kernel_row *row) {
    write_real(row, 0, row_minimum(row).value);
    write_real(row, 1, row_maximum(row).value);
}

static void integer_aminmax(kv_kernel_row *row) {
    kv_row_write_integer(row, 0, row_integer_extreme(row, -1).value);
    kv_row_write_integer(row, 1, row_integer_extreme(row, 0).value);
}

static const kv_kernel reduction_kernels[] = {
    {"sum", &kv_axis_driver, KV_NUMBERS, .real_row = real_sum, .real_band = real_column_sum,
     .integer_row = integer_sum, .integer_band = integer_column_sum, .params = {"axis"}},
    {"mean", &kv_axis_driver, KV_FLOATS, .real_row = real_mean, .real_band = real_column_mean,
     .params = {"axis"}},
    {"var", &kv_axis_driver, KV_FLOATS, .real_row = real_var, .real_band = real_column_var,
     .params = {"axis", "correction"}},
    {"var_mean", &kv_axis_driver, KV_FLOATS, .real_row = real_var, .real_band = real_column_var,
     .params = {"axis", "correction"}, .outputs = {KV_VALUES, KV_VALUES}},
    {"amax", &kv_axis_driver, KV_NUMBERS, .real_row = real_amax, .real_band = real_column_amax,
     .integer_row = integer_amax, .integer_band = integer_column_amax, .params = {"axis"}},
    {"amin", &kv_axis_driver, KV_NUMBERS, .real_row = real_amin, .real_band = real_column_amin,
     .integer_row = integer_amin, .integer_band = integer_column_amin, .params = {"axis"}},
    {"argmax", &kv_axis_driver, KV_NUMBERS, .real_row = real_argmax, .integer_row = integer_argmax,
     .params = {"axis"}, .outputs = {KV_INDICES}},
    {"max", &kv_axis_driver, KV_NUMBERS, .real_row = real_max, .integer_row = integer_max,
     .params = {"axis"}, .outputs = {KV_VALUES, KV_INDICES}},
    {"min", &kv_axis_driver, KV_NUMBERS, .real_row = real_min, .integer_row = integer_min,
     .params = {"axis"}, .outputs = {KV_VALUES, KV_INDICES}},
    {"cumsum", &kv_axis_driver, KV_NUMBERS, .real_row = real_cumsum,
     .real_band = real_column_cumsum, .integer_row = integer_cumsum,
     .integer_band = integer_column_cumsum, .params = {"axis"}},
    {"aminmax", &kv_axis_driver, KV_NUMBERS, .real_row = real_aminmax,
     .real_band = real_column_aminmax, .integer_row = integer_aminmax,
     .integer_band = integer_column_aminmax, .params = {"axis"}, .outputs = {KV_VALUES, KV_VALUES}},
    {0},
};
