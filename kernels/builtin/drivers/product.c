/* A part is one patch of one output matrix, or several small ones, summed in lanes over the
 * whole depth and rounded once. KV_TILE_DEPTH rows of the right matrix are packed into panels that
 * stay in the second-level cache, while strips of the left one pass through the first. */
#include "kernels/builtin/drivers/product.h"

#include <stdlib.h>

enum { PATCH_ROWS = 43 * KV_TILE_ROWS, LEAST_TERMS = 1 << 16 };

/* The pieces of rows that get packed are too short for the processor to fetch ahead by itself. */
enum { ROWS_AHEAD = KV_TILE_ROWS };

typedef struct {
    int64_t down, across, count, per_part;
} patch_split;

typedef struct {
    const kv_multiplier *multiplier;
    const kv_product *product;
    patch_split split;
    int64_t batch, top, left_edge, rows, columns;
    int64_t panel_count;
    size_t lane_size, sums_stride; /* in bytes */
    char *panels, *strip, *sums;
    kv_operand left, right, bias, output;
} patch;

static patch_split split_product(const kv_product *product) {
    patch_split split = {.down = kv_divide_up(product->rows, PATCH_ROWS),
                         .across = kv_divide_up(product->columns, KV_PATCH_COLUMNS)};
    split.count = split.down * split.across * product->batches;
    int64_t size = kv_min(product->rows, PATCH_ROWS) * kv_min(product->columns, KV_PATCH_COLUMNS);
    split.per_part = kv_divide_up(LEAST_TERMS, size * (product->depth + 1) + 16);
    return split;
}

int64_t kv_product_count_parts(const kv_product *product) {
    patch_split split = split_product(product);
    return kv_divide_up(split.count, split.per_part);
}

static void place_patch(patch *p, int64_t index) {
    p->left_edge = index % p->split.across * KV_PATCH_COLUMNS;
    index /= p->split.across;
    p->top = index % p->split.down * PATCH_ROWS;
    p->batch = index / p->split.down;
    p->rows = kv_min(PATCH_ROWS, p->product->rows - p->top);
    p->columns = kv_min(KV_PATCH_COLUMNS, p->product->columns - p->left_edge);
    p->panel_count = kv_divide_up(p->columns, p->multiplier->columns);
    p->sums_stride = (size_t)(p->panel_count * p->multiplier->columns) * p->lane_size;
}

/* One allocation, which starts at `panels`. The strip starts as zeros. */
static bool allocate_buffers(patch *p) {
    size_t panels = (size_t)kv_min(KV_TILE_DEPTH, p->product->depth) * p->sums_stride;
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

static const void *read_right(patch *p, int64_t row) {
    const kv_product *product = p->product;
    if (product->unfold)
        return product->unfold(product->context, &p->right,
                               (kv_row_piece){p->batch, row, p->left_edge, p->columns});
    int64_t first = (p->batch * product->depth + row) * product->columns + p->left_edge;
    kv_view_prefetch(&p->right.view, first + ROWS_AHEAD * product->columns, p->columns);
    return kv_operand_read(&p->right, first, p->columns);
}

static void pack_panels(patch *p, int64_t start, int64_t depth) {
    for (int64_t k = 0; k < depth; k++)
        p->multiplier->pack(read_right(p, start + k), p->panel_count, k, depth, p->panels);
}

/* The index of one of the patch's rows among those of all the batch's matrices. */
static int64_t row_index(const patch *p, int64_t row) {
    return p->batch * p->product->rows + p->top + row;
}

static int64_t left_index(const patch *p, int64_t row, int64_t k) {
    return row_index(p, row) * p->product->depth + k;
}

/* Rows past the patch's last keep what they held; their sums are never stored. */
static void pack_strip(patch *p, int64_t top, int64_t start, int64_t depth) {
    for (int64_t i = 0; i < kv_min(KV_TILE_ROWS, p->rows - top); i++) {
        kv_operand_load(&p->left, left_index(p, top + i, start), depth,
                        p->strip + (size_t)i * KV_TILE_DEPTH * p->lane_size);
        kv_view_prefetch(&p->left.view, left_index(p, top + i + ROWS_AHEAD, start), depth);
    }
}

/* One column would fill a sliver of each tile. */
static void sum_by_dots(patch *p) {
    for (int64_t start = 0; start < p->product->depth; start += KV_CHUNK) {
        int64_t depth = kv_min(KV_CHUNK, p->product->depth - start);
        const void *column =
            kv_operand_read(&p->right, p->batch * p->product->depth + start, depth);
        for (int64_t row = 0; row < p->rows; row++)
            p->multiplier->dot(kv_operand_read(&p->left, left_index(p, row, start), depth), column,
                               depth, p->sums + (size_t)row * p->sums_stride);
    }
}

static void sum_by_tiles(patch *p) {
    for (int64_t start = 0; start < p->product->depth; start += KV_TILE_DEPTH) {
        int64_t depth = kv_min(KV_TILE_DEPTH, p->product->depth - start);
        pack_panels(p, start, depth);
        for (int64_t top = 0; top < p->rows; top += KV_TILE_ROWS) {
            pack_strip(p, top, start, depth);
            p->multiplier->multiply(p->strip, p->panels, p->panel_count, depth,
                                    p->sums + (size_t)top * p->sums_stride);
        }
    }
}

/* Each row's sums start as copies of its bias, which double in number at each step. */
static void start_at_bias(patch *p) {
    for (int64_t row = 0; row < p->rows; row++) {
        char *sums = p->sums + (size_t)row * p->sums_stride;
        kv_operand_load(&p->bias, row_index(p, row), 1, sums);
        for (size_t done = p->lane_size; done < p->sums_stride; done *= 2)
            memcpy(sums + done, sums, done * 2 > p->sums_stride ? p->sums_stride - done : done);
    }
}

static void compute_patch(patch *p) {
    bool by_dots = p->product->columns == 1 && !p->product->unfold;
    int64_t rows = by_dots ? p->rows : kv_round_up(p->rows, KV_TILE_ROWS);
    memset(p->sums, 0, (size_t)rows * p->sums_stride);
    if (p->product->bias.tensor)
        start_at_bias(p);
    (by_dots ? sum_by_dots : sum_by_tiles)(p);
    for (int64_t row = 0; row < p->rows; row++)
        kv_operand_write(&p->output, row_index(p, row) * p->product->columns + p->left_edge,
                         p->columns, p->sums + (size_t)row * p->sums_stride);
}

static void open_factor(kv_operand *operand, const kv_kernel_task *task, const kv_factor *factor) {
    if (factor->tensor)
        kv_operand_open(operand, task, factor->tensor, &factor->layout);
}

int kv_product_run_part(const kv_kernel_task *task, const kv_product *product, int64_t part) {
    patch p; /* an initialiser would clear all the operands' buffers */
    p.multiplier = kv_dtypes[task->dtype].is_float ? task->kernel->real_multiplier
                                                   : task->kernel->integer_multiplier;
    p.lane_size = kv_lane_size(task->dtype);
    p.product = product;
    p.split = split_product(product);
    int64_t first = part * p.split.per_part, end = kv_min(first + p.split.per_part, p.split.count);
    if (first >= end)
        return KEVAL_OK;
    place_patch(&p, 0); /* none is larger */
    if (!allocate_buffers(&p))
        return KEVAL_UNAVAILABLE;
    open_factor(&p.left, task, &product->left);
    open_factor(&p.right, task, &product->right);
    open_factor(&p.bias, task, &product->bias);
    kv_operand_open_whole(&p.output, task, task->call->outputs);
    for (int64_t index = first; index < end; index++) {
        place_patch(&p, index);
        compute_patch(&p);
    }
    free(p.panels);
    return KEVAL_OK;
}
