/* The catalogue's matrix products. */
#include "daemon/ops/rows/references.h"
#include "daemon/ops/rows/shapes.h"

static const kv_row_patterns factor_rows = {KV_ROW_NEGATIVE, KV_ROW_TIES,  KV_ROW_SMALL,
                                            KV_ROW_CONSTANT, KV_ROW_ZEROS, KV_ROW_NAN,
                                            KV_ROW_INFINITY};

static const kv_row_traits matmul_traits = {.form = KV_ROWS_MULTIPLIED,
                                            .typical = 2,
                                            .degree = 2,
                                            .grows = true,
                                            .exact_on_integers = true,
                                            .special = factor_rows};
static const kv_row_op matmul_rows = {.output_shape = kv_matmul_output_shape,
                                      .shared_shape = kv_matmul_shared_shape,
                                      .reduced_length = kv_rows_length,
                                      KV_BOUNDED,
                                      .count_chunks = kv_matmul_count_chunks,
                                      .reference = kv_matmul_reference,
                                      .exact = kv_matmul_exact,
                                      .traits = &matmul_traits};

const kv_op kv_matrix_ops[] = {
    {.name = "matmul",
     .aliases = "mm bmm mat_mul batch_matmul",
     .meaning = "The matrix product, as numpy.matmul: batches broadcast, and a vector is a row or "
                "a column",
     .kind = KV_ROW_OP,
     .dtypes = KV_FLOATS,
     .input_count = 2,
     .tolerance_note = "1 ULP, or the bound derived for each dot product; wider with compute tf32",
     .rows = &matmul_rows},
    {0}};
