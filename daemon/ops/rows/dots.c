#include "daemon/ops/rows/dots.h"

#include <float.h>

enum { BAND = 8 }; /* terms read across the lines at a time: one cache line of the panel */

/* For lines that lie side by side, such as the columns of a row-major matrix. The last
 * band is filled up with the last term. */
static void read_across(const kv_view *line, int64_t spacing, int64_t lines, int64_t first,
                        int64_t depth, double *panel, int64_t pitch) {
    double band[BAND][KV_BLOCK + BAND]; /* so that its rows don't share cache sets */
    kv_view across = *line;
    across.layout.shape.extents[0] = lines;
    across.layout.strides[0] = spacing;
    for (int64_t done = 0; done < depth; done += BAND) {
        for (int64_t t = 0; t < BAND; t++) {
            across.layout.offset =
                kv_layout_position(&line->layout, first + kv_min(done + t, depth - 1));
            kv_view_read_reals(&across, 0, lines, band[t]);
        }
        for (int64_t i = 0; i < lines; i++)
            for (int64_t t = 0; t < BAND; t++)
                panel[i * pitch + done + t] = band[t][i];
    }
}

void kv_tile_read(kv_product *product, const kv_tile *tile, int k, int64_t first, int64_t depth,
                  double *panel, int64_t pitch) {
    kv_row *row = &product->lines[k];
    kv_row_select(row, tile->first_line[k]);
    kv_view line = row->line;
    int64_t lines = tile->size[k];
    int64_t spacing =
        lines > 1 ? kv_layout_position(&row->starts, row->number + 1) - line.layout.offset : 0;
    if (lines >= BAND && spacing < line.layout.strides[0]) {
        read_across(&line, spacing, lines, first, depth, panel, pitch);
        return;
    }
    for (int64_t i = 0; i < lines; i++, line.layout.offset += spacing)
        kv_view_read_reals(&line, first, depth, panel + i * pitch);
}

double kv_dot_error(const kv_arithmetic *arithmetic, kv_sum_sizes sizes, double total,
                    const kv_survey *a, const kv_survey *b) {
    double quantum = a->quantum * b->quantum, error = 0;
    if (!kv_sum_is_exact(arithmetic, &sizes, quantum)) {
        /* Measuring the drift would take a second product. It is estimated from how alike the terms
         * are: 1 if all are equal, and about 1/n if their mean is zero. */
        double likeness = total * total / (sizes.count * sizes.squares);
        sizes.drift =
            (likeness < 1 ? likeness : 1) * sizes.count * arithmetic->unit * sizes.peak / 2;
        error = kv_sum_error(arithmetic, &sizes);
    }
    if (quantum < arithmetic->underflow)
        error += sizes.count * arithmetic->underflow;
    if (arithmetic->tf32_factors)
        error += 0x1p-9 * fmin(sizes.magnitude, fabs(total) + 2 * sqrt(sizes.squares));
    if (arithmetic->flushed > 0)
        error += sizes.count * arithmetic->flushed * (a->largest + b->largest);
    return error;
}

double kv_dot_doubt(kv_dtype dtype, double count, double magnitude, double quantum) {
    double share = (count + 2) * DBL_EPSILON;
    if (quantum == 0)
        return share * magnitude + count * DBL_TRUE_MIN;
    if (magnitude <= 0x1p52 * quantum)
        return 0;
    return (dtype == KV_FLOAT64 ? share * share : share) * magnitude;
}
