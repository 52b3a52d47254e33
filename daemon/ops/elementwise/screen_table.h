/* A 16-bit input has so few values that a long one's screen is quicker looked up. */
#pragma once

#include "daemon/ops/elementwise/elementwise.h"

typedef struct kv_screen_table kv_screen_table;

/* NULL where a table wouldn't pay. Release it with free. */
void *kv_screen_table_new(const kv_operands *operands, kv_executor *executor);

kv_reference_block kv_screen_table_read(const kv_screen_table *table, const kv_view *input,
                                        int64_t first, int64_t count, kv_estimates *estimates);
