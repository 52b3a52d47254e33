/* What each op does to one row. */
#include "tests/mutants/rows/kernel.h"

#include <math.h>

static bool has(const kernel *self, fault which) {
    return self->is->fault == which;
}

static double round_to(kv_dtype dtype, double value) {
    return dtype == KV_FLOAT32 ? (float)value : kv_round_to(dtype, value);
}

double step(const kernel *self, double value) {
    return round_to(self->working, value);
}

/* A quotient, root or exponential, which an approximate instruction gives that many ULPs high. */
static double function(const kernel *self, double value, double ulps) {
    bool misses = self->is->approximate && isnormal((float)value) && value != (float)value;
    return step(self, misses ? value + ulps * kv_ulp(KV_FLOAT32, value) : value);
}

static double add(const kernel *self, double sum, double term) {
    return round_to(self->accumulator, sum + term);
}

static double add_term(const kernel *self, double sum, const double *a, const double *b,
                       int64_t i) {
    if (!b)
        return add(self, sum, a[i]);
    if (self->is->fused)
        return self->working == KV_FLOAT64 ? fma(a[i], b[i], sum)
                                           : fmaf((float)a[i], (float)b[i], (float)sum);
    return has(self, SKIPS_ZEROS) && b[i] == 0 ? sum : add(self, sum, step(self, a[i] * b[i]));
}

static double add_range(const kernel *self, const double *a, const double *b, int64_t first,
                        int64_t end, int64_t stride) {
    double sum = 0;
    for (int64_t i = first; stride > 0 ? i < end : i > end; i += stride)
        sum = add_term(self, sum, a, b, i);
    return sum;
}

static double add_halves(const kernel *self, const double *a, const double *b, int64_t first,
                         int64_t end) {
    if (end - first <= 2)
        return add_range(self, a, b, first, end, 1);
    int64_t middle = (first + end) / 2;
    return add(self, add_halves(self, a, b, first, middle), add_halves(self, a, b, middle, end));
}

/* Where a kernel with a fault in its loop stops. */
static int64_t loop_end(const kernel *self, int64_t count) {
    if (has(self, DROPS_LAST) || (has(self, DROPS_ONE_IN_LONG_ROWS) && count > 2048))
        return count - (count > 1);
    if (has(self, DROPS_TAIL) && count > 32)
        return count - count % 32;
    return has(self, SHORT_LENGTH) ? (uint16_t)count : count;
}

double accumulate(const kernel *self, const double *a, const double *b, int64_t count) {
    double sum = 0;
    switch (self->is->order) {
    case SEQUENTIAL:
        return add_range(self, a, b, 0, count, 1);
    case REVERSED:
        return add_range(self, a, b, count - 1, -1, -1);
    case INTERLEAVED:
        for (int lane = 0; lane < 4; lane++)
            sum = add(self, sum, add_range(self, a, b, lane, count, 4));
        return sum;
    case BLOCKED:
        for (int64_t first = 0; first < count; first += 16)
            sum = add(self, sum, add_range(self, a, b, first, kv_min(first + 16, count), 1));
        return sum;
    case PAIRWISE:
        break;
    }
    sum = add_halves(self, a, b, has(self, DROPS_FIRST) && count > 1, loop_end(self, count));
    return has(self, COUNTS_TWICE) && count > 256 ? add_term(self, sum, a, b, 256) : sum;
}

static double mean_of(const kernel *self, const double *row, int64_t count) {
    int64_t divisor = has(self, PADDED_DIVISOR) && count > 64 ? kv_divide_up(count, 8) * 8 : count;
    return function(self, accumulate(self, row, NULL, count) / (double)divisor, 1.5);
}

/* Blocks are scanned alone, and then offset by the sum of those before. */
static void scan(const kernel *self, double *row, int64_t count) {
    int64_t block = self->is->order == SEQUENTIAL ? count : self->is->order == BLOCKED ? 16 : 256;
    double carry = 0, sum = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i % block == 0) {
            carry = has(self, LOSES_CARRY) ? sum : add(self, carry, sum);
            sum = 0;
        }
        double before = sum;
        sum = add(self, sum, row[i]);
        row[i] = add(self, carry, has(self, EXCLUSIVE_SCAN) ? before : sum);
    }
}

static void find_extreme(const kernel *self, double *row, int64_t count) {
    double sign = is_op(self, "amin") ? -1 : 1, best = -INFINITY;
    if (has(self, MAX_FROM_ZERO) || has(self, MAX_FROM_LOWEST))
        best = has(self, MAX_FROM_ZERO) ? 0 : -kv_dtypes[self->dtype].max_finite;
    int64_t found = 0, end = loop_end(self, count);
    for (int64_t i = has(self, DROPS_FIRST); i < end && !isnan(best); i++) {
        double value = sign * row[i];
        if (value > best || (value == best && has(self, LAST_TIE)) ||
            (isnan(value) && !has(self, SKIPS_NAN)))
            best = value, found = i;
    }
    row[0] = is_op(self, "argmax") ? (double)found : sign * best;
}

/* The sum of squared distances from the mean. */
static double scatter_of(const kernel *self, const double *row, double *distances, int64_t count,
                         double *mean) {
    if (self->is->online) {
        double scatter = *mean = 0;
        for (int64_t i = 0; i < count; i++) {
            double distance = step(self, row[i] - *mean);
            *mean = step(self, *mean + step(self, distance / (double)(i + 1)));
            scatter = add(self, scatter, step(self, distance * step(self, row[i] - *mean)));
        }
        return scatter;
    }
    *mean = mean_of(self, row, count);
    if (has(self, ONE_PASS_VARIANCE)) {
        double mean_square = step(self, accumulate(self, row, row, count) / (double)count);
        double variance = step(self, mean_square - step(self, *mean * *mean));
        return variance < 0 ? 0 : variance * (double)count;
    }
    for (int64_t i = 0; i < count; i++)
        distances[i] = step(self, row[i] - *mean);
    return accumulate(self, distances, distances, count);
}

static double variance_of(const kernel *self, const double *row, double *scratch, int64_t count) {
    double mean, correction = has(self, IGNORES_CORRECTION) ? 1 : param(self, "correction");
    return function(
        self, scatter_of(self, row, scratch, count, &mean) / fmax((double)count - correction, 0),
        1.5);
}

static double exp_below(const kernel *self, double value, double highest) {
    double distance = step(self, value - highest);
    if (self->is->approximate && distance != 0)
        return function(self, exp2(step(self, distance * (float)M_LOG2E)), 2);
    return step(self, exp(distance));
}

static double online_denominator(const kernel *self, const double *row, int64_t count,
                                 double *highest) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        if (row[i] == -INFINITY && !has(self, NAN_AFTER_MASK))
            continue;
        if (row[i] > *highest && !has(self, NO_RESCALE))
            sum = step(self, sum * exp_below(self, *highest, row[i]));
        *highest = fmax(*highest, row[i]);
        sum = add(self, sum, exp_below(self, row[i], *highest));
    }
    return sum;
}

static double denominator(const kernel *self, const double *row, double *terms, int64_t count,
                          double *highest) {
    *highest = has(self, MAX_FROM_ZERO) || has(self, NO_MAX_SUBTRACTED) ? 0 : -INFINITY;
    if (self->is->online)
        return online_denominator(self, row, count, highest);
    for (int64_t i = 0; i < count && !has(self, NO_MAX_SUBTRACTED); i++)
        *highest = fmax(*highest, row[i]);
    for (int64_t i = 0; i < count; i++)
        terms[i] = exp_below(self, row[i], *highest);
    return accumulate(self, terms, NULL, count);
}

static void softmax(const kernel *self, double *row, double *scratch, int64_t count) {
    bool in_logs = is_op(self, "log_softmax");
    double highest, sum = denominator(self, row, scratch, count, &highest);
    double inverse = function(self, 1 / sum, 1.5);
    double log_sum =
        step(self, log(sum) + (self->is->approximate ? 0x1p-22 * fmax(M_LN2, log(sum)) : 0));
    for (int64_t i = 0; i < count; i++)
        if (in_logs && !has(self, LOG_OF_SOFTMAX)) {
            row[i] = step(self, row[i] - highest) - log_sum;
        } else {
            row[i] = step(self, exp_below(self, row[i], highest) * inverse);
            row[i] = in_logs ? log(row[i]) : row[i];
        }
}

static double norm_factor(const kernel *self, double variance) {
    double eps = step(self, has(self, IGNORES_EPS) ? 1e-5 : param(self, "eps"));
    if (has(self, EPS_OUTSIDE_ROOT))
        return step(self, 1 / step(self, step(self, sqrt(variance)) + eps));
    double factor = function(self, 1 / function(self, sqrt(step(self, variance + eps)), -0.5), 1.5);
    return has(self, ROUGH_RSQRT) ? kv_bits_double(kv_double_bits(factor) >> 38 << 38) : factor;
}

/* Input k, or `absent` throughout. */
static void read_affine(const kernel *self, int k, double absent, double *values, int64_t count) {
    bool used = k < self->call->input_count && !has(self, k == 1 ? IGNORES_WEIGHT : IGNORES_BIAS);
    kv_view view = view_of(&self->call->inputs[used ? k : 0]);
    for (int64_t i = 0; i < count; i++)
        values[i] = absent;
    for (int64_t first = 0; used && first < count; first += KV_BLOCK)
        kv_view_read_reals(&view, first, kv_min(count - first, KV_BLOCK), values + first);
}

static void normalise(const kernel *self, double *row, double *scratch, int64_t count) {
    double mean = 0;
    double scatter = is_op(self, "rms_norm") ? accumulate(self, row, row, count)
                                             : scatter_of(self, row, scratch, count, &mean);
    double variance = step(self, scatter / (double)(count - has(self, SAMPLE_VARIANCE)));
    double factor = norm_factor(self, variance), shift = step(self, -mean * factor);
    read_affine(self, 1, 1, scratch, count);
    for (int64_t i = 0; i < count; i++) {
        double unit = self->is->online ? step(self, row[i] * factor) + shift
                                       : step(self, row[i] - mean) * factor;
        bool stored = self->is->order == BLOCKED;
        row[i] = step(self, round_to(stored ? self->dtype : self->working, unit) * scratch[i]);
    }
    read_affine(self, 2, 0, scratch, count);
    for (int64_t i = 0; i < count; i++)
        row[i] += scratch[i];
}

void compute_reals(const kernel *self, double *row, double *scratch, int64_t count) {
    if (is_op(self, "sum"))
        row[0] = accumulate(self, row, NULL, count);
    else if (is_op(self, "mean"))
        row[0] = mean_of(self, row, count);
    else if (is_op(self, "var"))
        row[0] = variance_of(self, row, scratch, count);
    else if (is_op(self, "cumsum"))
        scan(self, row, count);
    else if (strstr(self->call->op, "softmax"))
        softmax(self, row, scratch, count);
    else if (strstr(self->call->op, "norm"))
        normalise(self, row, scratch, count);
    else
        find_extreme(self, row, count);
}

static bool beats(const kernel *self, int64_t a, int64_t b) {
    if (has(self, INTEGERS_THROUGH_FLOAT))
        return (float)a > (float)b;
    int64_t flip = kv_integer_order(self->dtype);
    return (a ^ flip) > (b ^ flip) || (a == b && has(self, LAST_TIE));
}

static void find_integer_extreme(const kernel *self, int64_t *row, int64_t count) {
    bool least = is_op(self, "amin");
    int64_t best = has(self, MAX_FROM_ZERO) ? 0 : row[0], found = 0;
    for (int64_t i = 0; i < loop_end(self, count); i++)
        if (least ? beats(self, best, row[i]) : beats(self, row[i], best))
            best = row[i], found = i;
    row[0] = is_op(self, "argmax") ? found : best;
}

void compute_integers(const kernel *self, int64_t *row, int64_t count) {
    if (!strstr(self->call->op, "sum")) {
        find_integer_extreme(self, row, count);
        return;
    }
    uint64_t sum = 0;
    for (int64_t i = 0; i < loop_end(self, count); i++) {
        sum += (uint64_t)(has(self, INTEGERS_THROUGH_FLOAT) ? kv_number_real((float)row[i]).integer
                                                            : row[i]);
        sum = has(self, INT32_ACCUMULATOR) ? (uint64_t)(int32_t)sum : sum;
        row[i] = (int64_t)sum;
    }
    if (is_op(self, "sum"))
        row[0] = (int64_t)sum;
}
