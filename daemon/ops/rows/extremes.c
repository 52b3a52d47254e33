/* The greatest and least elements and their positions, which round nothing. */
#include "daemon/ops/rows/references.h"
#include "daemon/ops/rows/row.h"

/* The first NaN's position, or else the first extreme's. Values below `flushed` count as zero. */
static int64_t find_real(kv_row *row, double sign, double flushed) {
    double best = -INFINITY;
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

static int64_t find_integer(kv_row *row, int sign) {
    int64_t flip = (sign < 0 ? -1 : 0) ^ kv_integer_order(row->line.dtype);
    int64_t best = INT64_MIN, found = 0;
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++)
            if ((block.integers[i] ^ flip) > best) {
                best = block.integers[i] ^ flip;
                found = block.first + i;
            }
    return found;
}

/* `sign` is 1 for the greatest, and -1 for the least. */
static int64_t find_extreme(kv_row *row, int sign) {
    return kv_dtypes[row->line.dtype].is_float ? find_real(row, sign, 0) : find_integer(row, sign);
}

static void screen_greatest(kv_row *row, kv_row_output *output) {
    kv_output_number(output, row->number, kv_view_get(&row->line, find_extreme(row, 1)));
}

static void screen_least(kv_row *row, kv_row_output *output) {
    kv_output_number(output, row->number, kv_view_get(&row->line, find_extreme(row, -1)));
}

static void screen_argmax(kv_row *row, kv_row_output *output) {
    kv_output_integer(output, row->number, find_extreme(row, 1));
}

/* The kernel's own answer, where that holds an extreme too. */
static void screen_position(kv_row *row, kv_row_output *output, int sign) {
    const kv_operands *operands = row->operands;
    const kv_view *claims = &operands->tensors[operands->spec->input_count + operands->output];
    int64_t found = find_extreme(row, sign);
    int64_t claim = claims->storage ? kv_view_get(claims, row->number).integer : found;
    bool ties =
        claim >= 0 && claim < row->rows.length && kv_row_key(row, claim) == kv_row_key(row, found);
    kv_output_integer(output, row->number, ties ? claim : found);
}

static void screen_greatest_at(kv_row *row, kv_row_output *output) {
    screen_position(row, output, 1);
}

static void screen_least_at(kv_row *row, kv_row_output *output) {
    screen_position(row, output, -1);
}

static bool argmax_accepts(const kv_operands *operands, const kv_miss *miss) {
    const kv_spec *spec = operands->spec;
    if (miss->is_strict ||
        !(kv_tolerance_flushable(&spec->tolerance) & KV_FLOATS & 1U << spec->dtype))
        return false;
    kv_row row;
    kv_row_open(&row, operands, 0, NULL);
    kv_row_select(&row, miss->index);
    int64_t found = find_real(&row, 1, row.arithmetic.flushed);
    kv_row_close(&row);
    return miss->actual.integer == found;
}

const kv_reference kv_greatest_reference = {KV_PICKED_BY(screen_greatest)};
const kv_reference kv_least_reference = {KV_PICKED_BY(screen_least)};
const kv_reference kv_argmax_reference = {KV_PICKED_BY(screen_argmax), .accepts = argmax_accepts};
const kv_reference kv_greatest_at_reference = {KV_PICKED_BY(screen_greatest_at)};
const kv_reference kv_least_at_reference = {KV_PICKED_BY(screen_least_at)};
