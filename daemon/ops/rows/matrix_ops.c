/* The catalogue's matrix products. */
#include "daemon/ops/rows/references.h"

static const kv_row_patterns factor_rows = {KV_ROW_NEGATIVE, KV_ROW_TIES,  KV_ROW_SMALL,
                                            KV_ROW_CONSTANT, KV_ROW_ZEROS, KV_ROW_NAN,
                                            KV_ROW_INFINITY};

static const kv_row_inputs factors = {
    .typical = 2, .degree = 2, .grows = true, .special = factor_rows, .exact_on_integers = true};

static const kv_signature product = {
    KV_TENSORS(2, {"a", .shape = "batch... m? k"}, {"b", "batch... k n?", .dtype = KV_FACTOR}),
    KV_TENSORS(1, {"y", "batch... m? n?", .dtype = KV_PRODUCT}), .along = "k", .usual_rank = 2};

const kv_op kv_matrix_ops[] = {
    {.name = "matmul",
     .aliases = "mm bmm mat_mul batch_matmul",
     .meaning = "The matrix product, as numpy.matmul: batches broadcast, and a vector is a row or "
                "a column",
     .signature = &product,
     .dtypes = KV_FLOATS | KV_FLOAT8S | 1 << KV_INT8 | 1 << KV_UINT8,
     .tolerance_note = "1 ULP, or the bound derived for each dot product; wider with compute tf32",
     .references = {&kv_matmul_reference},
     .rows = &factors},
    {0}};
