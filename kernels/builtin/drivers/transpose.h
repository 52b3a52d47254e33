/* Copies between packed memory and a view whose columns, not rows, lie together in memory. Walking
 * such a view by rows would fetch a cache line for each element. */
#pragma once

#include "kernels/tensor/view.h"

bool kv_view_is_transposed(const kv_view *view);

/* As kv_view_gather, or kv_view_scatter if `to_view`. */
void kv_view_copy_transposed(const kv_view *view, int64_t first, int64_t count, void *packed,
                             bool to_view);
