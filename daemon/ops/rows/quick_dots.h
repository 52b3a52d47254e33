/* matmul's screen on OpenBLAS, for dtypes whose products a double holds exactly. It sees only some
 * of each partial sum, so its bounds may be tighter than the true ones, but are never wider. */
#pragma once

#include "daemon/ops/rows/dots.h"

enum { KV_QUICK_TILE = KV_BLOCK }; /* the most rows and columns */

/* What one tile takes while it is screened. */
uint64_t kv_quick_tile_bytes(int64_t rows, int64_t columns);

void kv_screen_tile_quickly(kv_product *product, const kv_tile *tile);
