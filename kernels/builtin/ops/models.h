/* The ops of whole models, made of the matrix product's and the norms' pieces. */
#pragma once

#include "kernels/builtin/ops/elementary.h"
#include "kernels/builtin/ops/matmul.h"
#include "kernels/builtin/ops/normalisations.h"

/* Scales, caps and biases the scores in place, and makes the unseen -inf. Gives each lane's peak.
 */
KV_INLINE vreal finish_scores(const kv_score_block *block) {
    real *scores = block->scores, factor = (real)block->scale, cap = (real)block->softcap;
    const real *bias = block->bias;
    integer first = (integer)block->first, end = (integer)block->end;
    vint keys = {0};
    for (int lane = 0; lane < LANES; lane++)
        keys[lane] = lane;
    vreal peaks = splat(-INFINITY);
    for (int64_t i = 0, count = block->count; i < count; i += LANES, keys += LANES) {
        vreal score = load(scores + i) * factor;
        if (cap != 0)
            score = real_tanh_lanes((real_inputs){.x = score / cap}) * cap;
        if (bias)
            score = choose(load(bias + i) == -INFINITY, splat(-INFINITY), score + load(bias + i));
        score =
            choose((vint)((vword)(keys - first) < (word)(end - first)), score, splat(-INFINITY));
        store(scores + i, score);
        peaks = at_least(score, peaks);
    }
    return peaks;
}

/* A NaN score may miss the peak, but reaches the total. */
static double weigh_scores(const kv_score_block *block, kv_running_softmax *softmax) {
    vreal peaks = finish_scores(block);
    real before = (real)softmax->peak, peak = before, shrinkage = 1;
    if (any(peaks > before)) {
        for (int lane = 0; lane < LANES; lane++)
            peak = peaks[lane] > peak ? peaks[lane] : peak;
        shrinkage = exponential(splat(before - peak))[0];
    }
    exponentiate_lanes(block->scores, block->count, peak == -INFINITY ? 0 : peak, block->weights);
    softmax->peak = peak;
    softmax->total = softmax->total * shrinkage + sum_lanes(block->weights, block->count);
    return shrinkage;
}

static void rescale_lanes(void *lanes, int64_t count, double factor) {
    for (real *x = lanes, *end = x + count; x < end; x += LANES)
        store(x, load(x) * (real)factor);
}

static const kv_weigher real_weigher = {weigh_scores, rescale_lanes};

static void sum_taps(const kv_taps *taps, const void *lanes, int64_t count, void *sums) {
    enum { VECTORS = 8 };
    _Static_assert(KV_TAP_GROUP % (VECTORS * LANES) == 0, "the driver leaves room for a step");
    const real *weights = taps->weights;
    real bias;
    memcpy(&bias, taps->bias, sizeof bias);
    for (int64_t start = 0; start < count; start += VECTORS * LANES) {
        vreal totals[VECTORS] = {0};
        for (int64_t tap = 0; tap < taps->count; tap++) {
            const real *x = (const real *)lanes + start + taps->offsets[tap];
#pragma GCC unroll 8
            for (int i = 0; i < VECTORS; i++)
                totals[i] = mul_add(splat(weights[tap]), load(x + i * LANES), totals[i]);
        }
#pragma GCC unroll 8
        for (int i = 0; i < VECTORS; i++)
            store((real *)sums + start + i * LANES, totals[i] + bias);
    }
}

/* The row of the first input, in memory that has room to the end of its last group. NULL if there
 * is no such memory. Outputs may then overwrite the input. */
static real *copy_row(kv_kernel_row *row) {
    real *copy = kv_row_scratch(row, (size_t)(row->length + KV_GROUP) * sizeof(real));
    if (copy) {
        kv_operand_load(row->inputs, row->index * row->length, row->length, copy);
        memset(copy + row->length, 0, KV_GROUP * sizeof(real));
    }
    return copy;
}

KV_INLINE void rotate_pairs(real *a, real *b, int64_t step, const real *cosines, const real *sines,
                            int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        real x = a[i * step], y = b[i * step];
        a[i * step] = x * cosines[i] - y * sines[i];
        b[i * step] = y * cosines[i] + x * sines[i];
    }
}

static void real_rope(kv_kernel_row *row) {
    real *x = copy_row(row);
    if (!x)
        return;
    int64_t pairs = row->length / 2, position = row->index % row->task->call->inputs->shape[2];
    for (int64_t at = 0; at < pairs; at += KV_CHUNK) {
        int64_t count = kv_min(KV_CHUNK, pairs - at);
        const real *cosines = kv_operand_read(&row->inputs[1], position * pairs + at, count);
        const real *sines = kv_operand_read(&row->inputs[2], position * pairs + at, count);
        if (row->task->params[0].integer)
            rotate_pairs(x + 2 * at, x + 2 * at + 1, 2, cosines, sines, count);
        else
            rotate_pairs(x + at, x + pairs + at, 1, cosines, sines, count);
    }
    kv_operand_store(row->outputs, row->index * row->length, row->length, x);
}

/* Adds the second input's row to `total`, and gives the sum of the results' squares. */
static double add_residual(kv_kernel_row *row, real *total) {
    double squares = 0;
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        int64_t count = kv_row_count(row, at);
        const real *residual =
            kv_operand_read(&row->inputs[1], row->index * row->length + at, count);
        for (int64_t i = 0; i < count; i += LANES)
            store(total + at + i, load(total + at + i) + load(residual + i));
        squares += sum_about(total + at, count, 0, true);
    }
    return squares;
}

static void real_add_rms_norm(kv_kernel_row *row) {
    real *total = copy_row(row);
    if (!total)
        return;
    double spread = add_residual(row, total) / (double)row->length;
    double rstd = 1 / sqrt(spread + row->task->params[0].value);
    for (int64_t at = 0; at < row->length; at += KV_CHUNK) {
        const real *weight = kv_row_read_shared(row, 2, at);
        real *out = kv_row_target(row, 0, at);
        int64_t count = kv_in_whole_groups(kv_row_count(row, at));
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            out[i] = (real)(total[at + i] * rstd) * weight[i];
        kv_row_write(row, 0, at, out);
        if (row->task->call->output_count > 1)
            kv_row_write(row, 1, at, total + at);
    }
}

/* Logits are taken from their peak first, so that a large offset costs no digits. */
static double cross_entropy_of(kv_kernel_row *row, int64_t target) {
    _Alignas(VECTOR_BYTES) real terms[KV_CHUNK];
    double smoothing = row->task->params[0].value;
    real peak = row_maximum(row).value;
    double offset = Sleef_log_u10(sum_exponentials(row, peak, terms)), below_peak = 0;
    for (int64_t at = 0; smoothing != 0 && at < row->length; at += KV_CHUNK)
        below_peak -= sum_about(kv_row_read(row, at), kv_row_count(row, at), peak, false);
    const real *own = kv_operand_read(row->inputs, row->index * row->length + target, 1);
    return (1 - smoothing) * ((double)peak - *own) + smoothing * below_peak / (double)row->length +
           offset;
}

static const kv_kernel model_kernels[] = {
    {"attention", &kv_attention_driver, KV_FLOATS, .real_multiplier = &real_multiplier,
     .weigher = &real_weigher, .index_inputs = 1 << 3 | 1 << 4, .outputs = {KV_VALUES, KV_VALUES}},
    {"rope", &kv_fused_row_driver, KV_FLOATS, .real_row = real_rope, .params = {"interleaved"}},
    {"add_rms_norm", &kv_fused_row_driver, KV_FLOATS, .real_row = real_add_rms_norm,
     .params = {"eps"}, .outputs = {KV_VALUES, KV_VALUES}},
    {"cross_entropy", &kv_loss_driver, KV_FLOATS, .row_loss = cross_entropy_of,
     .params = {"label_smoothing"}, .index_inputs = 1 << 1},
    {"conv2d", &kv_conv2d_driver, KV_FLOATS, .real_multiplier = &real_multiplier,
     .sum_taps = sum_taps},
    {0},
};
