/* amax, amin and argmax, which round nothing. */
#include "daemon/ops/rows/references.h"
#include "daemon/ops/rows/row.h"

static bool seeks_least(const kv_row *row) {
    return row->operands->spec->op->rows->traits->mirrored;
}

/* The first NaN's position, or else the first extreme's. Values below `flushed` count as zero. */
static int64_t find_real(kv_row *row, double flushed) {
    double sign = seeks_least(row) ? -1 : 1, best = -INFINITY;
    int64_t found = 0;
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++) {
            double value = fabs(block.reals[i]) < flushed ? 0 : sign * block.reals[i];
            if (isnan(value))
                return block.first + i;
            if (value > best) {
                best = value;
                found = block.first + i;
            }
        }
    return found;
}

static int64_t find_integer(kv_row *row) {
    int64_t flip = (seeks_least(row) ? -1 : 0) ^ kv_integer_order(row->line.dtype);
    int64_t best = INT64_MIN, found = 0;
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++)
            if ((block.integers[i] ^ flip) > best) {
                best = block.integers[i] ^ flip;
                found = block.first + i;
            }
    return found;
}

static int64_t find_extreme(kv_row *row) {
    return kv_dtypes[row->line.dtype].is_float ? find_real(row, 0) : find_integer(row);
}

void kv_extreme_screen(kv_row *row, kv_row_output *output) {
    kv_number extreme = kv_view_get(&row->line, find_extreme(row));
    if (kv_dtypes[row->line.dtype].is_float)
        kv_output_real(output, row->number, extreme.real);
    else
        kv_output_integer(output, row->number, kv_number_widened(extreme));
}

void kv_argmax_screen(kv_row *row, kv_row_output *output) {
    kv_output_integer(output, row->number, find_extreme(row));
}

void kv_extreme_exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result) {
    (void)position, (void)memo;
    mpfr_set_d(result, kv_view_get(&row->line, find_extreme(row)).real, MPFR_RNDN);
}

bool kv_argmax_accepts(const kv_operands *operands, int64_t index, kv_number actual) {
    if (!(kv_tolerance_flushable(&operands->spec->tolerance) & KV_FLOATS &
          1U << operands->spec->dtype))
        return false;
    kv_row row;
    kv_row_open(&row, operands, 0, NULL);
    kv_row_select(&row, index);
    int64_t found = find_real(&row, row.arithmetic.flushed);
    kv_row_close(&row);
    return actual.integer == found;
}
