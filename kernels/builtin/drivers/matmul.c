/* Drives the matrix product. A part is one patch of one output matrix, or several small matrices,
 * summed in lanes over the whole depth and rounded once. KV_TILE_DEPTH rows of the right matrix are
 * packed into panels that stay in the second-level cache, while strips of the left one pass through
 * the first. */
#include "kernels/builtin/drivers/operand.h"

#include <stdlib.h>

enum { PATCH_ROWS = 43 * KV_TILE_ROWS, PATCH_COLUMNS = 256, LEAST_TERMS = 1 << 16 };

typedef struct {
    kv_layout left, right; /* as matrices, with the same batch axes */
    int64_t rows, columns, depth;
    int64_t patches_down, patches_across, patches, patches_per_part;
} product_shape;

typedef struct {
    const kv_multiplier *multiplier;
    product_shape shape;
    int64_t batch, top, left_edge, rows, columns;
    int64_t panel_count;
    size_t lane_size, sums_stride; /* in bytes */
    char *panels, *strip, *sums;
    kv_operand left, right, output;
} patch;

/* A vector becomes a matrix whose axis `vector_axis` it lies along. */
static kv_layout matrix_layout(const DLTensor *tensor, int vector_axis) {
    if (tensor->ndim > 1)
        return kv_tensor_layout(tensor);
    kv_layout layout = {.shape = {2, {1, 1}}};
    layout.shape.extents[vector_axis] = tensor->shape[0];
    layout.strides[vector_axis] = tensor->strides[0];
    return layout;
}

static kv_shape batch_axes(kv_shape shape) {
    shape.rank -= 2;
    return shape;
}

static kv_layout with_batch(const kv_layout *matrix, kv_shape batch) {
    for (int back = 2; back > 0; back--)
        batch.extents[batch.rank++] = matrix->shape.extents[matrix->shape.rank - back];
    return kv_layout_broadcast(matrix, &batch);
}

static product_shape shape_product(const keval_call *call) {
    kv_layout left = matrix_layout(&call->inputs[0], 1), right = matrix_layout(&call->inputs[1], 0);
    kv_shape batch = batch_axes(left.shape), right_batch = batch_axes(right.shape);
    kv_shape_broadcast(&batch, &right_batch, &batch);
    product_shape shape = {.left = with_batch(&left, batch), .right = with_batch(&right, batch)};
    shape.rows = shape.left.shape.extents[batch.rank];
    shape.depth = shape.left.shape.extents[batch.rank + 1];
    shape.columns = shape.right.shape.extents[batch.rank + 1];
    shape.patches_down = kv_divide_up(shape.rows, PATCH_ROWS);
    shape.patches_across = kv_divide_up(shape.columns, PATCH_COLUMNS);
    shape.patches = shape.patches_down * shape.patches_across * kv_shape_elements(&batch);
    bool is_one_patch = shape.patches_down * shape.patches_across == 1;
    shape.patches_per_part =
        is_one_patch
            ? kv_divide_up(LEAST_TERMS, shape.rows * shape.columns * (shape.depth + 1) + 16)
            : 1;
    return shape;
}

/* Each tensor has its own dtype, and the lanes that they share are the accumulator's. */
static kv_dtype choose_dtype(const kv_kernel *kernel, const keval_call *call) {
    (void)kernel;
    kv_dtype left = kv_tensor_dtype(call->inputs);
    bool fits = kv_share_lanes(left, kv_tensor_dtype(&call->inputs[1])) &&
                kv_share_lanes(left, kv_tensor_dtype(call->outputs));
    return fits ? left : KV_NO_DTYPE;
}

static int64_t count_parts(const kv_task *task) {
    product_shape shape = shape_product(task->call);
    return kv_divide_up(shape.patches, shape.patches_per_part);
}

static void place_patch(patch *p, int64_t part) {
    p->left_edge = part % p->shape.patches_across * PATCH_COLUMNS;
    part /= p->shape.patches_across;
    p->top = part % p->shape.patches_down * PATCH_ROWS;
    p->batch = part / p->shape.patches_down;
    p->rows = kv_min(PATCH_ROWS, p->shape.rows - p->top);
    p->columns = kv_min(PATCH_COLUMNS, p->shape.columns - p->left_edge);
    p->panel_count = kv_divide_up(p->columns, p->multiplier->columns);
}

/* One allocation, which starts at `panels`. The strip starts as zeros. */
static bool allocate_buffers(patch *p) {
    p->sums_stride = (size_t)(p->panel_count * p->multiplier->columns) * p->lane_size;
    size_t panels = (size_t)kv_min(KV_TILE_DEPTH, p->shape.depth) * p->sums_stride;
    size_t strip = p->lane_size * KV_TILE_ROWS * KV_TILE_DEPTH;
    size_t sums = (size_t)kv_round_up(p->rows, KV_TILE_ROWS) * p->sums_stride;
    p->panels = aligned_alloc(64, (size_t)kv_round_up((int64_t)(panels + strip + sums), 64));
    if (!p->panels)
        return false;
    p->strip = p->panels + panels;
    p->sums = p->strip + strip;
    memset(p->strip, 0, strip);
    return true;
}

static void pack_panels(patch *p, int64_t start, int64_t depth) {
    for (int64_t k = 0; k < depth; k++) {
        int64_t first = (p->batch * p->shape.depth + start + k) * p->shape.columns + p->left_edge;
        p->multiplier->pack(kv_operand_read(&p->right, first, p->columns), p->panel_count, k, depth,
                            p->panels);
    }
}

/* The index of one of the patch's rows among those of all the batch's matrices. */
static int64_t row_index(const patch *p, int64_t row) {
    return p->batch * p->shape.rows + p->top + row;
}

static const void *read_left(patch *p, int64_t row, int64_t start, int64_t depth) {
    return kv_operand_read(&p->left, row_index(p, row) * p->shape.depth + start, depth);
}

/* Rows past the patch's last keep what they held; their sums are never stored. */
static void pack_strip(patch *p, int64_t top, int64_t start, int64_t depth) {
    for (int64_t i = 0; i < kv_min(KV_TILE_ROWS, p->rows - top); i++)
        memcpy(p->strip + (size_t)i * KV_TILE_DEPTH * p->lane_size,
               read_left(p, top + i, start, depth), (size_t)depth * p->lane_size);
}

/* One column would fill a sliver of each tile. */
static void sum_by_dots(patch *p) {
    for (int64_t start = 0; start < p->shape.depth; start += KV_CHUNK) {
        int64_t depth = kv_min(KV_CHUNK, p->shape.depth - start);
        const void *column = kv_operand_read(&p->right, p->batch * p->shape.depth + start, depth);
        for (int64_t row = 0; row < p->rows; row++)
            p->multiplier->dot(read_left(p, row, start, depth), column, depth,
                               p->sums + (size_t)row * p->sums_stride);
    }
}

static void sum_by_tiles(patch *p) {
    for (int64_t start = 0; start < p->shape.depth; start += KV_TILE_DEPTH) {
        int64_t depth = kv_min(KV_TILE_DEPTH, p->shape.depth - start);
        pack_panels(p, start, depth);
        for (int64_t top = 0; top < p->rows; top += KV_TILE_ROWS) {
            pack_strip(p, top, start, depth);
            p->multiplier->multiply(p->strip, p->panels, p->panel_count, depth,
                                    p->sums + (size_t)top * p->sums_stride);
        }
    }
}

static void compute_patch(patch *p) {
    int64_t rows = p->shape.columns == 1 ? p->rows : kv_round_up(p->rows, KV_TILE_ROWS);
    memset(p->sums, 0, (size_t)rows * p->sums_stride);
    (p->shape.columns == 1 ? sum_by_dots : sum_by_tiles)(p);
    for (int64_t row = 0; row < p->rows; row++)
        kv_operand_write(&p->output, row_index(p, row) * p->shape.columns + p->left_edge,
                         p->columns, p->sums + (size_t)row * p->sums_stride);
}

static int run_part(const kv_task *task, int64_t part) {
    const keval_call *call = task->call;
    patch p; /* an initialiser would clear all the operands' buffers */
    p.multiplier = kv_dtypes[task->dtype].is_float ? task->kernel->real_multiplier
                                                   : task->kernel->integer_multiplier;
    p.lane_size = kv_lane_size(task->dtype);
    p.shape = shape_product(call);
    int64_t first = part * p.shape.patches_per_part;
    int64_t end = kv_min(first + p.shape.patches_per_part, p.shape.patches);
    if (first >= end)
        return KEVAL_OK;
    place_patch(&p, first);
    if (!allocate_buffers(&p))
        return KEVAL_UNAVAILABLE;
    kv_layout output = kv_tensor_layout(call->outputs);
    kv_operand_open(&p.left, task, &call->inputs[0], &p.shape.left);
    kv_operand_open(&p.right, task, &call->inputs[1], &p.shape.right);
    kv_operand_open(&p.output, task, call->outputs, &output);
    for (int64_t left = end - first; left > 0; left--, p.batch++)
        compute_patch(&p);
    free(p.panels);
    return KEVAL_OK;
}

const kv_driver kv_matmul_driver = {2, 2, choose_dtype, count_parts, run_part};
