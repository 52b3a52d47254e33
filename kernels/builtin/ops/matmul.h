/* The matrix product's inner loops. A tile of KV_TILE_ROWS rows by two vectors takes twelve
 * registers for its sums, which leaves AVX2 enough for the operands. */
#pragma once

#include "kernels/builtin/ops/fold.h"

enum { TILE_VECTORS = 2, TILE_COLUMNS = TILE_VECTORS * LANES };

static void pack_row(const void *row, int64_t panel_count, int64_t k, int64_t depth, void *panels) {
    for (int64_t panel = 0; panel < panel_count; panel++)
        memcpy((real *)panels + (panel * depth + k) * TILE_COLUMNS,
               (const real *)row + panel * TILE_COLUMNS, sizeof(real) * TILE_COLUMNS);
}

KV_INLINE void multiply_tile(const real *strip, const real *panel, int64_t depth, real *sums,
                             int64_t stride) {
    vreal tile[KV_TILE_ROWS][TILE_VECTORS] = {0};
    for (int64_t k = 0; k < depth; k++, panel += TILE_COLUMNS) {
#pragma GCC unroll 6
        for (int row = 0; row < KV_TILE_ROWS; row++) {
            vreal factor = splat(strip[row * KV_TILE_DEPTH + k]);
            tile[row][0] = mul_add(factor, load(panel), tile[row][0]);
            tile[row][1] = mul_add(factor, load(panel + LANES), tile[row][1]);
        }
    }
#pragma GCC unroll 6
    for (int row = 0; row < KV_TILE_ROWS; row++, sums += stride) {
        store(sums, load(sums) + tile[row][0]);
        store(sums + LANES, load(sums + LANES) + tile[row][1]);
    }
}

static void multiply_strip(const void *strip, const void *panels, int64_t panel_count,
                           int64_t depth, void *sums) {
    for (int64_t panel = 0; panel < panel_count; panel++)
        multiply_tile(strip, (const real *)panels + panel * depth * TILE_COLUMNS, depth,
                      (real *)sums + panel * TILE_COLUMNS, panel_count * TILE_COLUMNS);
}

static void add_dot(const void *left, const void *right, int64_t count, void *sum) {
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

static const kv_multiplier multiplier = {TILE_COLUMNS, pack_row, multiply_strip, add_dot};

static const kv_kernel matmul_kernels[] = {
    {"matmul", &kv_matmul_driver, KV_FLOATS, .multiplier = &multiplier},
    {0},
};
