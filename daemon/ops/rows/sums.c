/* sum and cumsum. */
#include "daemon/ops/rows/exact.h"
#include "daemon/ops/rows/pair_sum.h"
#include "daemon/ops/rows/references.h"

static void sum_integers(kv_row *row, kv_row_output *output, bool each_prefix) {
    uint64_t total = 0;
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++) {
            total += (uint64_t)block.integers[i];
            if (each_prefix)
                kv_output_integer(output, kv_row_output_index(row, block.first + i),
                                  (int64_t)total);
        }
    if (!each_prefix)
        kv_output_integer(output, row->number, (int64_t)total);
}

/* `error` is in the running sum's scale. */
KV_INLINE kv_estimate estimate_sum(const kv_row *row, const kv_pair_sum *running, double error,
                                   double scale) {
    double flushed = 2 * running->sizes.count * row->arithmetic.flushed, back = 1 / scale;
    return (kv_estimate){kv_pair_scale(kv_pair_sum_total(running), back),
                         kv_pair_sum_doubt(running) * back, error * back + flushed};
}

static void sum_screen(kv_row *row, kv_row_output *output) {
    if (!kv_dtypes[row->line.dtype].is_float) {
        sum_integers(row, output, false);
        return;
    }
    kv_survey survey = kv_row_survey(row);
    if (survey.nonfinite != 0) {
        kv_output_real(output, row->number, survey.nonfinite);
        return;
    }
    kv_terms terms = {kv_terms_deviations, .scale = kv_safe_scale(survey.largest)};
    kv_pair_sum running = kv_sum_row(row, &terms);
    bool exact = kv_sum_is_exact(&row->arithmetic, &running.sizes, survey.quantum * terms.scale);
    double error = exact ? 0 : kv_sum_row_error(row, &terms, running.sizes);
    kv_output_estimate(output, row->number, estimate_sum(row, &running, error, terms.scale));
}

typedef struct {
    kv_pair_sum running;
    kv_drift drift;
    double scale, quantum, nonfinite;
} prefix;

static kv_estimate extend_prefix(const kv_row *row, prefix *sum, double value) {
    if (!isfinite(value))
        sum->nonfinite += value;
    if (sum->nonfinite != 0)
        return (kv_estimate){.value = kv_pair_of(sum->nonfinite)};

    kv_sum_sizes *sizes = &sum->running.sizes;
    double term = value * sum->scale;
    kv_pair_sum_add(&sum->running, kv_pair_of(term));
    sum->running.total = kv_pair_sum_total(&sum->running);
    if (sum->scale < 1)
        sum->running.lost += 0x1p-1074;
    kv_drift_add(&sum->drift, kv_drift_shifter(&row->arithmetic, sizes->peak), term);
    sizes->drift = kv_larger(sizes->drift, kv_drift_size(&sum->drift));

    bool exact = kv_sum_is_exact(&row->arithmetic, sizes, sum->quantum * sum->scale);
    double error = exact ? 0 : kv_sum_error(&row->arithmetic, sizes);
    return estimate_sum(row, &sum->running, error, sum->scale);
}

static void cumsum_screen(kv_row *row, kv_row_output *output) {
    if (!kv_dtypes[row->line.dtype].is_float) {
        sum_integers(row, output, true);
        return;
    }
    kv_survey survey = kv_row_survey(row);
    prefix sum = {.scale = kv_safe_scale(survey.largest), .quantum = survey.quantum};
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++)
            kv_output_estimate(output, kv_row_output_index(row, block.first + i),
                               extend_prefix(row, &sum, block.reals[i]));
}

/* The memo holds the sum of the elements seen. */
void kv_sum_exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result) {
    if (memo->seen > position + 1) {
        memo->seen = 0;
        mpfr_set_zero(memo->first, 1);
    }
    for (kv_row_block block = {.first = memo->seen};
         memo->seen <= position && kv_row_next(row, &block);) {
        int64_t count = kv_min(block.count, position + 1 - block.first);
        kv_exact_add(memo->first, block.reals, count);
        memo->seen += count;
    }
    mpfr_set(result, memo->first, MPFR_RNDN);
}

const kv_reference kv_sum_reference = {KV_BOUNDED, KV_COMPUTED_BY(sum_screen, kv_sum_exact)};
const kv_reference kv_cumsum_reference = {KV_BOUNDED, KV_COMPUTED_BY(cumsum_screen, kv_sum_exact)};
