/* An op of one 16-bit input has only 65,536 results, so a large case screens each of them once. */
#pragma once

#include "daemon/judge/compare/compare.h"
#include "daemon/ops/elementwise/elementwise.h"

/* NULL where the case is of another kind, or too small to gain. The caller frees it. */
kv_screen_table *kv_screen_table_new(const kv_comparison *comparison, kv_executor *executor);

/* As kv_elementwise_screen, for `count` elements of the first input from `first` on. */
kv_reference_block kv_screen_table_read(const kv_screen_table *table, const kv_view *input,
                                        int64_t first, int64_t count, kv_estimates *estimates);
