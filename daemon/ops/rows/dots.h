/* What matmul's two screens share. Each result is a dot product, judged as a sum of its terms. */
#pragma once

#include "daemon/ops/rows/row.h"

#include <float.h>

typedef struct {
    kv_row lines[2]; /* the first input's rows and the second's columns */
    kv_row_output output;
    int64_t columns; /* of the output */
} kv_product;

/* A rectangle within one matrix of the output, of at most KV_BLOCK each way. */
typedef struct {
    int64_t first_output, first_line[2], size[2];
} kv_tile;

/* One input's lines in a tile, as a matrix whose rows are the quicker way to read it. */
typedef struct {
    bool is_across; /* a row is one term of every line, and not one line */
    int64_t rows, columns;
    kv_view row;
    int64_t origin, spacing; /* of the rows */
} kv_panel;

/* Terms [first, first + depth), of at most KV_BLOCK, of input k. */
kv_panel kv_tile_panel(kv_product *product, const kv_tile *tile, int k, int64_t first,
                       int64_t depth);

/* Widens one row. */
void kv_panel_read(kv_panel *panel, int64_t row, double *values);

/* What a sound kernel may err by. It never falls as `sizes` or |total| rise, save that more squares
 * make less of the same total. `quantum` divides every term, and `reach` is the sum of the two
 * factors' largest. */
KV_INLINE double kv_dot_error(const kv_arithmetic *arithmetic, kv_sum_sizes sizes, double total,
                              double quantum, double reach) {
    /* Measuring the drift would take a second product. It is estimated from how alike the terms
     * are: 1 if all are equal, and about 1/n if their mean is zero. */
    double likeness = total * total / (sizes.count * sizes.squares);
    sizes.drift = (likeness < 1 ? likeness : 1) * sizes.count * arithmetic->unit * sizes.peak / 2;
    double sum_error = kv_sum_error(arithmetic, &sizes),
           cut = fabs(total) + 2 * sqrt(sizes.squares);
    double error = kv_sum_is_exact(arithmetic, &sizes, quantum) ? 0 : sum_error;
    error += quantum < arithmetic->underflow ? sizes.count * arithmetic->underflow : 0;
    error += arithmetic->tf32_factors * 0x1p-9 * (cut < sizes.magnitude ? cut : sizes.magnitude);
    double flushed = sizes.count * arithmetic->flushed * reach;
    return error + (flushed > 0 ? flushed : 0);
}

/* What a screen errs by, in whatever order it adds. Only float64, which takes pairs, has terms that
 * can underflow. */
KV_INLINE double kv_dot_doubt(bool in_pairs, double count, double magnitude, double quantum) {
    double share = (count + 2) * DBL_EPSILON;
    double doubt =
        magnitude <= 0x1p52 * quantum ? 0 : (in_pairs ? share * share : share) * magnitude;
    return (in_pairs & (quantum == 0)) ? share * magnitude + count * DBL_TRUE_MIN : doubt;
}
