#include "daemon/ops/rows/pair_sum.h"

KV_INLINE kv_pair deviation(const kv_terms *terms, double value) {
    return kv_pair_add_real(kv_pair_scale(terms->centre, -1), value * terms->scale);
}

KV_HOT void kv_terms_deviations(const kv_terms *self, const double *values, int64_t count,
                                double *restrict high, double *restrict low) {
    for (int64_t i = 0; i < count; i++) {
        kv_pair term = deviation(self, values[i]);
        high[i] = term.high, low[i] = term.low;
    }
}

KV_HOT void kv_terms_squares(const kv_terms *self, const double *values, int64_t count,
                             double *restrict high, double *restrict low) {
    for (int64_t i = 0; i < count; i++) {
        kv_pair distance = deviation(self, values[i]);
        kv_pair term = kv_pair_multiply(distance, distance);
        high[i] = term.high, low[i] = term.low;
    }
}

double kv_safe_scale(double largest) {
    if (largest > 0x1p400)
        return 0x1p-600;
    return largest < 0x1p-350 && largest > 0 ? 0x1p700 : 1;
}

KV_HOT static void add_block(kv_pair_sum *sum, const double *high, const double *low,
                             int64_t count) {
    kv_pair_sum running = *sum;
    for (int64_t i = 0; i < count; i++)
        kv_pair_sum_add(&running, (kv_pair){high[i], low[i]});
    running.total = kv_pair_sum_total(&running);
    *sum = running;
}

kv_pair_sum kv_sum_row(kv_row *row, const kv_terms *terms) {
    double high[KV_BLOCK], low[KV_BLOCK];
    kv_pair_sum sum = {0};
    for (kv_row_block block = {0}; kv_row_next(row, &block);) {
        terms->compute(terms, block.reals, block.count, high, low);
        add_block(&sum, high, low, block.count);
    }
    /* Scaling down underflows the smallest values. */
    if (terms->scale < 1)
        sum.lost += sum.sizes.count * 0x1p-1074;
    return sum;
}

KV_HOT static void add_drift(kv_drift *drift, double shifter, const double *terms, int64_t count) {
    kv_drift running = *drift;
    for (int64_t i = 0; i < count; i++)
        kv_drift_add(&running, shifter, terms[i]);
    *drift = running;
}

double kv_sum_row_error(kv_row *row, const kv_terms *terms, kv_sum_sizes sizes) {
    if (!kv_sum_is_short(row->rows.length)) {
        double high[KV_BLOCK], low[KV_BLOCK];
        kv_drift drift = {0};
        for (kv_row_block block = {0}; kv_row_next(row, &block);) {
            terms->compute(terms, block.reals, block.count, high, low);
            add_drift(&drift, kv_drift_shifter(&row->arithmetic, sizes.peak), high, block.count);
        }
        sizes.drift = kv_drift_size(&drift);
    }
    return kv_sum_error(&row->arithmetic, &sizes);
}
