/* A batch of matrix products, split into patches of the output. */
#pragma once

#include "kernels/builtin/drivers/operand.h"

enum { KV_PATCH_COLUMNS = 256 };

/* Up to KV_PATCH_COLUMNS elements of one row of one right matrix. */
typedef struct {
    int64_t batch, row, first, count;
} kv_row_piece;

/* A tensor, seen in a layout whose row-major order is that of the batch's matrices. */
typedef struct {
    const DLTensor *tensor;
    kv_layout layout;
} kv_factor;

typedef struct {
    int64_t batches, rows, columns, depth;
    kv_factor left, right;
    kv_factor bias; /* one element for each row of the output, unless its tensor is NULL */

    /* Optional: makes the right matrices of `right`, and gives lanes as kv_operand_read does.
     * A patch asks for its rows in order, from 0. */
    const void *(*unfold)(void *context, kv_operand *right, kv_row_piece piece);
    void *context;
} kv_product;

/* As a driver's. The result goes to the call's output. */
int64_t kv_product_count_parts(const kv_product *product);
int kv_product_run_part(const kv_kernel_task *task, const kv_product *product, int64_t part);
