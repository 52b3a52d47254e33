#include "daemon/judge/compare/pooled.h"

#include "kernels/tensor/bits.h"
#include "kernels/tensor/convert.h"

#include <math.h>

static void widen(kv_dtype dtype, const void *output, int64_t count, double *actual) {
    int64_t integers[KV_BLOCK];
    if (kv_dtypes[dtype].is_float) {
        kv_widen_reals(dtype, output, count, actual);
        return;
    }
    kv_widen_integers(dtype, output, count, integers);
    for (int64_t i = 0; i < count; i++)
        actual[i] = (double)integers[i];
}

/* An element beyond its limit is a mismatch instead. One within the job's own atol or rtol has no
 * error. */
KV_HOT void kv_tally_pooled(const kv_comparison *comparison, const kv_reference_block *block,
                            const void *output, kv_tally *tally) {
    _Alignas(64) double actual[KV_BLOCK];
    const double *values = block->high, *bounds = block->bound, *spreads = block->spread;
    double atol = comparison->limits.atol.value, rtol = comparison->limits.rtol.value;
    double count = 0, squares = 0, lean = 0, zeros = 0;
    widen(comparison->output.dtype, output, block->count, actual);
#pragma omp simd reduction(+ : count, squares, lean, zeros)
    for (int64_t i = 0; i < block->count; i++) {
        double error = actual[i] - values[i], size = fabs(values[i]), inverse = 1 / spreads[i];
        bool counts = (inverse < INFINITY) & (fabs(error) <= bounds[i]);
        double scaled = (counts & (fabs(error) > atol + rtol * size)) ? error * inverse : 0;
        double whole = (counts & (size <= bounds[i])) ? size * inverse : 0;
        count += counts ? 1 : 0;
        squares += scaled * scaled;
        lean += values[i] < 0 ? -scaled : scaled;
        zeros += whole * whole;
    }
    kv_pooled_merge(&tally->stats.pool, &(kv_pooled){count, squares, lean, block->pool_limits});
    tally->zero_squares += zeros;
}
