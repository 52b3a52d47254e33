/* The matrix product's inner loops. A tile of KV_TILE_ROWS rows by two vectors takes twelve
 * registers for its sums, which leaves AVX2 enough for the operands. Integers wrap. */
#pragma once

#include "kernels/builtin/ops/fold.h"

enum { TILE_VECTORS = 2, TILE_COLUMNS = TILE_VECTORS * LANES };
enum { TILES_AT_ONCE = VECTOR_BYTES == 64 ? 2 : 1 /* AVX-512 has twice the registers */ };

/* x * y + sum, on lanes of either kind. */
KV_INLINE vreal accumulate(vreal x, vreal y, vreal sum, bool is_float) {
    return is_float ? mul_add(x, y, sum) : (vreal)((vword)x * (vword)y + (vword)sum);
}

KV_INLINE void add_to(real *sums, vreal x, bool is_float) {
    store(sums, is_float ? load(sums) + x : (vreal)((vword)load(sums) + (vword)x));
}

KV_INLINE vreal splat_lane(const void *lanes, int64_t index, bool is_float) {
    return is_float ? splat(((const real *)lanes)[index])
                    : (vreal)splat_integer(((const integer *)lanes)[index]);
}

static void pack_row(const void *row, int64_t panel_count, int64_t k, int64_t depth, void *panels) {
    for (int64_t panel = 0; panel < panel_count; panel++)
        memcpy((real *)panels + (panel * depth + k) * TILE_COLUMNS,
               (const real *)row + panel * TILE_COLUMNS, sizeof(real) * TILE_COLUMNS);
}

KV_INLINE void multiply_tiles(const void *strip, const real *panels, int panel_count, int64_t depth,
                              real *sums, int64_t stride, bool is_float) {
    vreal tiles[KV_TILE_ROWS][TILES_AT_ONCE * TILE_VECTORS] = {0};
    int vectors = panel_count * TILE_VECTORS;
    for (int64_t k = 0; k < depth; k++, panels += TILE_COLUMNS) {
#pragma GCC unroll 6
        for (int row = 0; row < KV_TILE_ROWS; row++) {
            vreal factor = splat_lane(strip, row * KV_TILE_DEPTH + k, is_float);
#pragma GCC unroll 4
            for (int i = 0; i < vectors; i++) {
                const real *line = panels + i / TILE_VECTORS * depth * TILE_COLUMNS;
                tiles[row][i] = accumulate(factor, load(line + i % TILE_VECTORS * LANES),
                                           tiles[row][i], is_float);
            }
        }
    }
#pragma GCC unroll 6
    for (int row = 0; row < KV_TILE_ROWS; row++, sums += stride)
#pragma GCC unroll 4
        for (int i = 0; i < vectors; i++)
            add_to(sums + i * LANES, tiles[row][i], is_float);
}

KV_INLINE void multiply_strip(const void *strip, const real *panels, int64_t panel_count,
                              int64_t depth, real *sums, bool is_float) {
    int step = is_float ? TILES_AT_ONCE : 1;
    int64_t stride = panel_count * TILE_COLUMNS;
    for (int64_t panel = 0; panel < panel_count; panel += step) {
        int64_t at = panel * TILE_COLUMNS;
        if (step == 1 || panel + step <= panel_count)
            multiply_tiles(strip, panels + at * depth, step, depth, sums + at, stride, is_float);
        else
            multiply_tiles(strip, panels + at * depth, 1, depth, sums + at, stride, is_float);
    }
}

static void real_strip(const void *strip, const void *panels, int64_t panel_count, int64_t depth,
                       void *sums) {
    multiply_strip(strip, panels, panel_count, depth, sums, true);
}

static void integer_strip(const void *strip, const void *panels, int64_t panel_count, int64_t depth,
                          void *sums) {
    multiply_strip(strip, panels, panel_count, depth, sums, false);
}

static void real_dot(const void *left, const void *right, int64_t count, void *sum) {
    const real *x = left, *y = right;
    vreal sums[CHAINS] = {0};
    int64_t i = 0;
    for (; i + CHAINS * LANES <= count; i += CHAINS * LANES)
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] =
                mul_add(load(x + i + chain * LANES), load(y + i + chain * LANES), sums[chain]);
    vreal merged = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    real dot = 0;
    for (int lane = 0; lane < LANES; lane++)
        dot += merged[lane];
    for (; i < count; i++)
        dot += x[i] * y[i];
    *(real *)sum += dot;
}

static void integer_dot(const void *left, const void *right, int64_t count, void *sum) {
    const word *x = left, *y = right;
    word dot = 0;
    for (int64_t i = 0; i < count; i++)
        dot += x[i] * y[i];
    *(word *)sum += dot;
}

static const kv_multiplier real_multiplier = {TILE_COLUMNS, pack_row, real_strip, real_dot};
static const kv_multiplier integer_multiplier = {TILE_COLUMNS, pack_row, integer_strip,
                                                 integer_dot};

static const kv_kernel matmul_kernels[] = {
    {"matmul", &kv_matmul_driver, KV_NUMBERS | KV_FLOAT8S, .real_multiplier = &real_multiplier,
     .integer_multiplier = &integer_multiplier},
    {0},
};
