/* The functions of a row that add or multiply. A sum is bounded as the catalogue's is. */
#include "daemon/definition/evaluate/line.h"
#include "daemon/ops/elementwise/fast_screens.h"
#include "daemon/ops/rows/bound.h"

enum { STRIDE = 32 }; /* between the partial sums that are looked at */

typedef struct {
    double total;
    double error; /* its bound or, in a draw, the reach of its noise */
} sum;

static kv_arithmetic arithmetic_of(const kv_work *work) {
    return (kv_arithmetic){.unit = work->sum_unit, .span = 1 / work->sum_unit};
}

static double error_of(const kv_work *work, const kv_sum_sizes *sizes) {
    kv_arithmetic arithmetic = arithmetic_of(work);
    if (!work->is_draw)
        return kv_sum_error(&arithmetic, sizes);
    return kv_larger(kv_sum_share(work, sizes->count) *
                         kv_larger(sqrt(sizes->squares), sizes->peak),
                     sizes->drift);
}

KV_INLINE double term_at(const double *x, int64_t i, double centre, bool squared) {
    return squared ? (x[i] - centre) * (x[i] - centre) : x[i] - centre;
}

KV_INLINE double measure_drift(const kv_line *line, const double *x, double centre, bool squared,
                               double peak) {
    kv_arithmetic arithmetic = arithmetic_of(line->work);
    double shifter = kv_drift_shifter(&arithmetic, peak), coarse = 0, middle = 0, fine = 0;
#pragma omp simd reduction(+ : coarse, middle, fine)
    for (int64_t i = 0; i < line->length; i++) {
        double term = term_at(x, i, centre, squared);
        coarse += kv_rounding_at(shifter, term);
        middle += kv_rounding_at(shifter / 2, term);
        fine += kv_rounding_at(shifter / 4, term);
    }
    return kv_drift_size(&(kv_drift){coarse, middle, fine});
}

/* Of the distances of `x` from the centre, or of their squares. */
KV_INLINE sum add_up(const kv_line *line, const double *x, double centre, bool squared) {
    kv_sum_sizes sizes = {.count = (double)line->length};
    double total = 0, magnitude = 0, squares = 0;
    for (int64_t first = 0; first < line->length; first += STRIDE) {
        double part = 0;
        int64_t end = kv_min(first + STRIDE, line->length);
#pragma omp simd reduction(+ : part, magnitude, squares)
        for (int64_t i = first; i < end; i++) {
            double term = term_at(x, i, centre, squared);
            part += term;
            magnitude += fabs(term);
            squares += term * term;
        }
        total += part;
        sizes.peak = kv_larger(fabs(total), sizes.peak);
    }
    if (!line->work->node->errs || !(line->radii || line->work->is_draw) || !isfinite(total))
        return (sum){total, 0};
    sizes.magnitude = magnitude;
    sizes.squares = squares;
    if (line->length > STRIDE)
        sizes.drift = measure_drift(line, x, centre, squared, sizes.peak);
    return (sum){total, error_of(line->work, &sizes)};
}

KV_HOT static sum add_values(const kv_line *line, const double *x, double centre) {
    return add_up(line, x, centre, false);
}

KV_HOT static sum add_squares(const kv_line *line, double centre) {
    return add_up(line, line->x, centre, true);
}

KV_HOT static double plain_sum(const double *x, int64_t count) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int64_t i = 0; i < count; i++)
        total += x[i];
    return total;
}

/* Gives result i, whose own error and inherited radius are these. */
static void give(const kv_line *line, int64_t i, double value, double error, double inherited) {
    double noise = kv_noise(line->work->salt, line->number * line->result_count + i);
    line->y[i] = line->work->is_draw && isfinite(error) ? value + error * noise : value;
    if (line->radii)
        line->radii[i] = error + inherited;
}

void kv_line_sum(const kv_line *line) {
    sum found = add_values(line, line->x, 0);
    give(line, 0, found.total, found.error, line->r ? plain_sum(line->r, line->length) : 0);
}

/* Two passes err by the square of the mean's error. Welford's method rounds its running mean, and
 * each rounding moves the result by twice itself times the sum of the distances so far. */
void kv_line_scatter(const kv_line *line) {
    double count = (double)line->length, inherited = 0;
    sum first = add_values(line, line->x, 0);
    double mean = first.total / count;
    sum squares = add_squares(line, mean), distances = add_values(line, line->x, mean);
    for (int64_t i = 0; line->r && i < line->length; i++)
        inherited += (2 * fabs(line->x[i] - mean) + line->r[i]) * line->r[i];
    double own = squares.error + 4 * line->work->unit * squares.total +
                 first.error * first.error / count + 2 * fabs(mean) * distances.error;
    give(line, 0, squares.total, own, inherited);
}

static void multiply_along(const kv_line *line, bool each_prefix) {
    const kv_work *work = line->work;
    double product = 1, reach = 1,
           largest = kv_dtypes[kv_accumulator_of(work->node->dtype)].max_finite;
    bool underflowed = false;
    for (int64_t i = 0; i < line->length; i++) {
        reach *= fabs(line->x[i]) + (line->r ? line->r[i] : 0);
        product = fabs(product * line->x[i]) < largest ? product * line->x[i] : NAN;
        underflowed |= product != 0 && fabs(product) < 4 / largest;
        double share = work->node->errs ? kv_sum_share(work, (double)i + 1) + underflowed : 0;
        if (each_prefix || i == line->length - 1)
            give(line, each_prefix ? i : 0, product, share * reach,
                 kv_larger(reach - fabs(product), 0));
    }
    if (line->length == 0 && !each_prefix)
        give(line, 0, 1, 0, 0);
}

void kv_line_product(const kv_line *line) {
    multiply_along(line, false);
}

void kv_line_running_product(const kv_line *line) {
    multiply_along(line, true);
}

/* A prefix's error stays in all that follow, so a draw's noise is mostly the row's own. */
void kv_line_running_sum(const kv_line *line) {
    const kv_work *work = line->work;
    kv_arithmetic arithmetic = arithmetic_of(work);
    kv_sum_sizes sizes = {0};
    kv_drift drift = {0};
    double total = 0, inherited = 0,
           shared = work->is_draw ? kv_noise(work->salt + 1, line->number) : 0;
    for (int64_t i = 0; i < line->length; i++) {
        double term = line->x[i];
        total += term;
        inherited += line->r ? line->r[i] : 0;
        sizes = (kv_sum_sizes){sizes.count + 1, sizes.magnitude + fabs(term),
                               sizes.squares + term * term, kv_larger(fabs(total), sizes.peak),
                               sizes.drift};
        kv_drift_add(&drift, kv_drift_shifter(&arithmetic, sizes.peak), term);
        sizes.drift = kv_larger(kv_drift_size(&drift), sizes.drift);
        double error = work->node->errs && isfinite(total) ? error_of(work, &sizes) : 0;
        give(line, i, total + error * shared, work->is_draw ? error / 2 : error, inherited);
    }
}

KV_HOT static double row_maximum(const double *x, int64_t count) {
    double top = -INFINITY;
#pragma omp simd reduction(max : top)
    for (int64_t i = 0; i < count; i++)
        top = kv_larger(x[i], top);
    return top;
}

/* e^(x - top), with x moved to one end of its range (`side` is 1 or -1), or by a draw's noise. A
 * kernel may scale x and top apart, and subtract afterwards. */
KV_HOT static void exponentiate(const kv_line *line, int64_t first, int64_t count, double top,
                                double side, double *restrict powers) {
    const kv_work *work = line->work;
    const double *x = line->x + first, *r = line->r ? line->r + first : NULL, unit = work->unit;
    const int64_t index = line->number * line->length + first;
    const uint32_t salt = work->salt + 1;
    if (work->is_draw)
        for (int64_t i = 0; i < count; i++) {
            double own = unit * (4 + fabs(x[i]) + fabs(x[i] - top));
            powers[i] = x[i] - top + (own < INFINITY ? own * kv_noise(salt, index + i) : 0);
        }
    else
        for (int64_t i = 0; i < count; i++) {
            double own = 2 * unit * (4 + fabs(x[i]) + fabs(x[i] - top));
            powers[i] =
                x[i] - top + (((side != 0) & (own < INFINITY)) ? side * (own + (r ? r[i] : 0)) : 0);
        }
    kv_exp_block(powers, count, work->node->dtype == KV_FLOAT64, powers);
}

/* A weight is greatest when its own score is, and all the others are least. */
KV_HOT static void bound_softmax(const kv_line *line, double top, double share) {
    double high[KV_BLOCK], low[KV_BLOCK], highs = 0, lows = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int64_t first = 0; first < line->length; first += KV_BLOCK) {
            int64_t count = kv_min(KV_BLOCK, line->length - first);
            if (pass == 0 || line->length > KV_BLOCK) {
                exponentiate(line, first, count, top, 1, high);
                exponentiate(line, first, count, top, -1, low);
            }
            highs += pass == 0 ? plain_sum(high, count) : 0;
            lows += pass == 0 ? plain_sum(low, count) : 0;
            for (int64_t i = 0; pass == 1 && i < count; i++) {
                double y = line->y[first + i], most = high[i] / (lows - low[i] + high[i]);
                double least = low[i] / (highs - high[i] + low[i]);
                line->radii[first + i] =
                    kv_larger((most <= 1 ? most : high[i] > 0) - y, y - (least >= 0 ? least : 0)) +
                    share * y;
            }
        }
}

/* The denominator errs alike for the whole row. An online softmax also rescales it as it goes. A
 * 16-bit kernel may store each power before it divides. */
KV_HOT void kv_line_softmax(const kv_line *line) {
    const kv_work *work = line->work;
    double top = row_maximum(line->x, line->length), *y = line->y;
    for (int64_t first = 0; first < line->length; first += KV_BLOCK)
        exponentiate(line, first, kv_min(KV_BLOCK, line->length - first), top, 0, y + first);
    sum total = add_values(line, y, 0);
    double share =
        total.error / total.total + (work->is_draw ? 1 : 4) * work->unit * (4 + fabs(top));
    if (work->node->terms > 0)
        share += kv_sum_share(work, work->node->terms) * fabs(top);
    double factor =
        (1 + (work->is_draw ? share * kv_noise(work->salt, line->number) : 0)) / total.total;
    bool stores = kv_dtypes[work->node->dtype].size == 2;
    if (stores && work->is_draw)
        kv_round(work, &work->rounding, y, NULL, line->length);
    for (int64_t i = 0, count = line->length; i < count; i++)
        y[i] *= factor;
    if (line->radii)
        bound_softmax(line, top, share);
    if (stores && line->radii)
        kv_round(work, &work->rounding, y, line->radii, line->length);
}
