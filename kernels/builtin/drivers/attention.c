/* Drives attention in tiles, with an online softmax. A band is up to BAND_ROWS queries that share
 * their keys, from one head or several. It meets the keys a block at a time: each strip of queries
 * that sees any of them is scored and weighed, and adds the weighted values to its sums. */
#include "kernels/builtin/drivers/operand.h"

#include <math.h>
#include <sleef.h>
#include <stdlib.h>

enum { QUERIES, KEYS, VALUES, KEY_LENGTHS, QUERY_LENGTHS, BIAS }; /* the inputs */
enum { BAND_ROWS = 43 * KV_TILE_ROWS, BLOCK_KEYS = 128, LEAST_TERMS = 1 << 16 };

typedef struct {
    int64_t queries, keys, depth, key_heads;
    int64_t rows; /* queries, of all heads, that share a head of keys */
    int64_t bands_per_head, bands, bands_per_part;
} attention_shape;

typedef struct {
    int64_t first, end;
} key_range;

typedef struct {
    const kv_kernel_task *task;
    const kv_multiplier *multiplier;
    attention_shape shape;
    double scale, softcap;
    int64_t head, top, rows; /* `head` counts the whole batch's keys, and `top` its queries */
    int64_t height, width;   /* of `sums`, in whole strips and panels */
    int64_t block_keys;      /* the most in a block, in whole panels */
    size_t lane_size;
    char *queries, *key_panels; /* a matrix for each KV_TILE_DEPTH of the depth */
    char *value_panels, *scores, *weights, *sums;
    key_range seen[BAND_ROWS];
    kv_running_softmax softmax[BAND_ROWS];
    kv_operand q, k, v, bias, y, lse;
} band;

static attention_shape shape_attention(const keval_call *call) {
    const int64_t *q = call->inputs[QUERIES].shape, *k = call->inputs[KEYS].shape;
    attention_shape shape = {q[2], k[2], q[3], k[1], .rows = q[1] / kv_max(k[1], 1) * q[2]};
    shape.bands_per_head = kv_divide_up(shape.rows, BAND_ROWS);
    shape.bands = q[0] * shape.key_heads * shape.bands_per_head;
    int64_t terms = (kv_min(shape.rows, BAND_ROWS) + 1) * (shape.keys + 1) * (shape.depth + 1);
    shape.bands_per_part = kv_divide_up(LEAST_TERMS, terms);
    return shape;
}

static int64_t count_parts(const kv_kernel_task *task) {
    attention_shape shape = shape_attention(task->call);
    return kv_divide_up(shape.bands, shape.bands_per_part);
}

static char *lane_at(const band *b, char *lanes, int64_t index) {
    return lanes + (size_t)index * b->lane_size;
}

/* One allocation of zeros, which starts at `queries`. */
static bool allocate_buffers(band *b) {
    int64_t columns = b->multiplier->columns, depth = b->shape.depth;
    b->height = kv_round_up(kv_min(b->shape.rows, BAND_ROWS), KV_TILE_ROWS);
    b->width = kv_round_up(depth, columns);
    b->block_keys = kv_min(BLOCK_KEYS, kv_round_up(b->shape.keys, columns));
    int64_t queries = b->height * kv_round_up(depth, KV_TILE_DEPTH),
            panels = b->block_keys * b->width;
    int64_t strip = (int64_t)KV_TILE_ROWS * KV_TILE_DEPTH;
    int64_t lanes = kv_round_up(queries + 2 * (panels + strip) + b->height * b->width, KV_GROUP);
    b->queries = aligned_alloc(64, (size_t)lanes * b->lane_size);
    if (!b->queries)
        return false;
    memset(b->queries, 0, (size_t)lanes * b->lane_size);
    b->key_panels = lane_at(b, b->queries, queries);
    b->value_panels = lane_at(b, b->key_panels, panels);
    b->scores = lane_at(b, b->value_panels, panels);
    b->weights = lane_at(b, b->scores, strip);
    b->sums = lane_at(b, b->weights, strip);
    return true;
}

/* The length of the band's sequence, if the call has that input. */
static int64_t length_of(const band *b, int input, int64_t most) {
    const keval_call *call = b->task->call;
    if (input >= call->input_count)
        return most;
    int64_t length = kv_tensor_index_at(&call->inputs[input], b->head / b->shape.key_heads);
    return kv_max(kv_min(length, most), 0);
}

static void find_seen_keys(band *b) {
    int64_t keys = length_of(b, KEY_LENGTHS, b->shape.keys);
    int64_t queries = length_of(b, QUERY_LENGTHS, b->shape.queries);
    int64_t shift = kv_task_param(b->task, "bottom_right").integer ? keys - queries : 0;
    int64_t left = kv_task_param(b->task, "window_left").integer;
    int64_t right = kv_task_param(b->task, "causal").integer
                        ? 0
                        : kv_task_param(b->task, "window_right").integer;
    for (int64_t row = 0; row < b->rows; row++) {
        int64_t query = (b->top + row) % b->shape.queries, own = query + shift;
        int64_t end = right < 0 ? keys : kv_min(own + right + 1, keys);
        b->seen[row] = (key_range){left < 0 ? 0 : kv_max(own - left, 0), query < queries ? end : 0};
    }
}

/* The least range that holds all the keys that these rows see. */
static key_range seen_by(const band *b, int64_t top, int64_t rows) {
    key_range all = {b->shape.keys, 0};
    for (const key_range *own = &b->seen[top]; own < &b->seen[top] + rows; own++)
        if (own->first < own->end)
            all = (key_range){kv_min(all.first, own->first), kv_max(all.end, own->end)};
    return all;
}

static char *query_row(const band *b, int64_t row, int64_t at) {
    return lane_at(b, b->queries, at * b->height + row * KV_TILE_DEPTH);
}

static char *sums_row(const band *b, int64_t row) {
    return lane_at(b, b->sums, row * b->width);
}

static void start_band(band *b, int64_t index) {
    int64_t within = index % b->shape.bands_per_head * BAND_ROWS, depth = b->shape.depth;
    b->head = index / b->shape.bands_per_head;
    b->top = b->head * b->shape.rows + within;
    b->rows = kv_min(BAND_ROWS, b->shape.rows - within);
    find_seen_keys(b);
    memset(b->sums, 0, (size_t)(b->height * b->width) * b->lane_size);
    kv_operand_begin(&b->q, b->top * depth, b->rows * depth, false);
    for (int64_t row = 0; row < b->rows; row++) {
        b->softmax[row] = (kv_running_softmax){-INFINITY, 0};
        for (int64_t at = 0; at < depth; at += KV_TILE_DEPTH)
            kv_operand_load(&b->q, (b->top + row) * depth + at, kv_min(KV_TILE_DEPTH, depth - at),
                            query_row(b, row, at));
    }
    kv_operand_finish(&b->q, false);
}

/* A key is a column of its panel, and a value a row of all of theirs. */
static void pack_block(band *b, int64_t start, int64_t count) {
    int64_t columns = b->multiplier->columns;
    for (int64_t at = 0; at < b->shape.depth; at += KV_TILE_DEPTH) {
        int64_t depth = kv_min(KV_TILE_DEPTH, b->shape.depth - at);
        kv_view column = {b->lane_size == 8 ? KV_FLOAT64 : KV_FLOAT32,
                          .layout = {.shape = {1, {depth}}, .strides = {columns}}};
        for (int64_t key = 0; key < count; key++) {
            int64_t first = (b->head * b->shape.keys + start + key) * b->shape.depth + at;
            int64_t place = key % columns;
            column.storage =
                lane_at(b, b->key_panels, at * b->block_keys + (key - place) * depth + place);
            kv_view_scatter(&column, 0, depth, kv_operand_read(&b->k, first, depth));
            b->multiplier->pack(kv_operand_read(&b->v, first, depth), kv_divide_up(depth, columns),
                                key, count, lane_at(b, b->value_panels, at * count));
        }
    }
}

/* Turns one query's scores into its row of the strip of weights. */
static void weigh_row(band *b, int64_t row, int64_t start, int64_t count, char *scores) {
    const kv_weigher *weigher = b->task->kernel->weigher;
    int64_t first = kv_min(kv_max(b->seen[row].first - start, 0), count);
    kv_score_block block = {scores,
                            lane_at(b, b->weights, row % KV_TILE_ROWS * KV_TILE_DEPTH),
                            .count = count,
                            .first = first,
                            .end = kv_max(kv_min(b->seen[row].end - start, count), first),
                            .scale = b->scale,
                            .softcap = b->softcap};
    if (b->task->call->input_count > BIAS)
        block.bias = kv_operand_read(&b->bias, (b->top + row) * b->shape.keys + start, count);
    double shrinkage = weigher->weigh(&block, &b->softmax[row]);
    if (shrinkage != 1)
        weigher->rescale(sums_row(b, row), b->width, shrinkage);
}

/* Rows past the band's last work on what the strips held; their sums are never stored. */
static void attend_strip(band *b, int64_t top, int64_t start, int64_t count) {
    const kv_multiplier *multiplier = b->multiplier;
    int64_t rows = kv_min(KV_TILE_ROWS, b->rows - top);
    key_range seen = seen_by(b, top, rows);
    if (seen.end <= start || seen.first >= start + count)
        return;
    int64_t panel_count = kv_divide_up(count, multiplier->columns);
    int64_t stride = panel_count * multiplier->columns;
    memset(b->scores, 0, (size_t)(KV_TILE_ROWS * stride) * b->lane_size);
    for (int64_t at = 0; at < b->shape.depth; at += KV_TILE_DEPTH)
        multiplier->multiply(query_row(b, top, at), lane_at(b, b->key_panels, at * b->block_keys),
                             panel_count, kv_min(KV_TILE_DEPTH, b->shape.depth - at), b->scores);
    for (int64_t i = 0; i < rows; i++)
        weigh_row(b, top + i, start, count, lane_at(b, b->scores, i * stride));
    multiplier->multiply(b->weights, b->value_panels, b->width / multiplier->columns, count,
                         sums_row(b, top));
}

/* A query that saw no key gives zeros, whatever the values hold. */
static void finish_row(band *b, int64_t row) {
    kv_running_softmax softmax = b->softmax[row];
    if (softmax.total == 0)
        memset(sums_row(b, row), 0, (size_t)b->width * b->lane_size);
    else
        b->task->kernel->weigher->rescale(sums_row(b, row), b->width, 1 / softmax.total);
    kv_operand_store(&b->y, (b->top + row) * b->shape.depth, b->shape.depth, sums_row(b, row));
    if (b->task->call->output_count > 1)
        kv_operand_write_real(&b->lse, b->top + row, softmax.peak + Sleef_log_u10(softmax.total));
}

static void compute_band(band *b, int64_t index) {
    start_band(b, index);
    key_range seen = seen_by(b, 0, b->rows);
    for (int64_t start = seen.first; start < seen.end; start += BLOCK_KEYS) {
        int64_t count = kv_min(BLOCK_KEYS, seen.end - start);
        pack_block(b, start, count);
        for (int64_t top = 0; top < b->rows; top += KV_TILE_ROWS)
            attend_strip(b, top, start, count);
    }
    for (int64_t row = 0; row < b->rows; row++)
        finish_row(b, row);
}

static void open_tensors(band *b) {
    const keval_call *call = b->task->call;
    kv_operand_open_whole(&b->q, b->task, &call->inputs[QUERIES]);
    kv_operand_open_whole(&b->k, b->task, &call->inputs[KEYS]);
    kv_operand_open_whole(&b->v, b->task, &call->inputs[VALUES]);
    kv_operand_open_whole(&b->y, b->task, call->outputs);
    if (call->input_count > BIAS)
        kv_operand_open_whole(&b->bias, b->task, &call->inputs[BIAS]);
    if (call->output_count > 1)
        kv_operand_open_whole(&b->lse, b->task, &call->outputs[1]);
}

static int run_part(const kv_kernel_task *task, int64_t part) {
    band b; /* an initialiser would clear all the operands' buffers */
    b.task = task;
    b.multiplier = task->kernel->real_multiplier;
    b.shape = shape_attention(task->call);
    b.lane_size = kv_lane_size(task->dtype);
    double scale = kv_task_param(task, "scale").value;
    b.scale = scale != 0 ? scale : 1 / sqrt((double)b.shape.depth);
    b.softcap = kv_task_param(task, "softcap").value;
    if (!allocate_buffers(&b))
        return KEVAL_UNAVAILABLE;
    open_tensors(&b);
    int64_t first = part * b.shape.bands_per_part;
    for (int64_t i = first; i < kv_min(first + b.shape.bands_per_part, b.shape.bands); i++)
        compute_band(&b, i);
    free(b.queries);
    return KEVAL_OK;
}

const kv_driver kv_attention_driver = {3, 6, kv_choose_shared_lanes, count_parts, run_part};
