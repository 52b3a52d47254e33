/* A tensor in memory, read and written by row-major index whatever its layout. */
#pragma once

#include "kernels/tensor/layout.h"
#include "kernels/tensor/number.h"

/* Elements handled at a time: a few blocks of doubles fit the first-level cache. */
enum { KV_BLOCK = 512 };

typedef struct {
    kv_dtype dtype;
    kv_layout layout;
    void *storage; /* element 0 of the storage, before the layout's offset */
} kv_view;

/* Copies elements [first, first + count) to or from packed memory. Faster once coalesced. */
void kv_view_gather(const kv_view *view, int64_t first, int64_t count, void *packed);
void kv_view_scatter(const kv_view *view, int64_t first, int64_t count, const void *packed);

/* Those elements packed: in place where they already are, else gathered into `scratch`. */
const void *kv_view_packed(const kv_view *view, int64_t first, int64_t count, void *scratch);

/* Where to write them packed: in place, or else in `scratch`, for the caller to scatter. */
void *kv_view_target(const kv_view *view, int64_t first, int64_t count, void *scratch);

/* Copies with a conversion from convert.h. `count` is at most KV_BLOCK. */
void kv_view_read_reals(const kv_view *view, int64_t first, int64_t count, double *reals);
void kv_view_read_integers(const kv_view *view, int64_t first, int64_t count, int64_t *integers);
void kv_view_write_reals(const kv_view *view, int64_t first, int64_t count, const double *reals);
void kv_view_write_integers(const kv_view *view, int64_t first, int64_t count,
                            const int64_t *integers);

/* Starts those elements on their way to the cache, if they exist and the view is one packed axis.
 */
void kv_view_prefetch(const kv_view *view, int64_t first, int64_t count);

void *kv_view_element(const kv_view *view, int64_t index);
kv_number kv_view_get(const kv_view *view, int64_t index);
