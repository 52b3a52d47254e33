/* What matmul's two screens share. Each result is a dot product, judged as a sum of its terms. */
#pragma once

#include "daemon/ops/rows/row.h"

typedef struct {
    kv_row lines[2]; /* the first input's rows and the second's columns */
    kv_row_output output;
    int64_t columns; /* of the output */
} kv_product;

/* A rectangle within one matrix of the output, of at most KV_BLOCK each way. */
typedef struct {
    int64_t first_output, first_line[2], size[2];
} kv_tile;

/* Widens terms [first, first + depth) of the tile's lines of input k, to `pitch` doubles apart.
 * The pitch is a multiple of 8. */
void kv_tile_read(kv_product *product, const kv_tile *tile, int k, int64_t first, int64_t depth,
                  double *panel, int64_t pitch);

/* What a sound kernel may err by. It never falls as `sizes` or |total| rise, save that more
 * squares make less of the same total. `a` and `b` are the factors' surveys. */
double kv_dot_error(const kv_arithmetic *arithmetic, kv_sum_sizes sizes, double total,
                    const kv_survey *a, const kv_survey *b);

/* What a screen errs by, in whatever order it adds. `quantum` divides every term. */
double kv_dot_doubt(kv_dtype dtype, double count, double magnitude, double quantum);
