/* Shapes, and where a tensor's elements lie in its storage. All counts are in elements. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KV_MAX_RANK = 8 };

typedef struct {
    int rank;
    int64_t extents[KV_MAX_RANK];
} kv_shape;

typedef struct {
    kv_shape shape;
    int64_t strides[KV_MAX_RANK];
    int64_t offset;  /* of the first element */
    int64_t storage; /* the whole storage, padding included */
} kv_layout;

/* The product of the extents. Saturates at INT64_MAX. */
int64_t kv_shape_elements(const kv_shape *shape);

bool kv_shape_equal(const kv_shape *a, const kv_shape *b);

/* NumPy's rule. False if the shapes don't broadcast. `result` may be `a` or `b`. */
bool kv_shape_broadcast(const kv_shape *a, const kv_shape *b, kv_shape *result);

/* The coordinates of the element at a row-major index. */
void kv_shape_unravel(const kv_shape *shape, int64_t index, int64_t *coordinates);

/* "[2,4]", for messages. */
typedef struct {
    char text[KV_MAX_RANK * 21 + 3];
} kv_shape_text;
kv_shape_text kv_shape_format(const kv_shape *shape);

kv_layout kv_layout_contiguous(const kv_shape *shape);

bool kv_layout_equal(const kv_layout *a, const kv_layout *b);

/* `shape` as the leading corner of a row-major tile. */
kv_layout kv_layout_tile(const kv_shape *shape, const kv_shape *tile);

/* The storage ends with the last element. It saturates at INT64_MAX. */
kv_layout kv_layout_strided(const kv_shape *shape, const int64_t *strides, int64_t offset);

/* The same storage seen with a shape that its own broadcasts to. */
kv_layout kv_layout_broadcast(const kv_layout *layout, const kv_shape *shape);

/* The same elements in the same order, in the fewest axes: at least one. */
kv_layout kv_layout_coalesce(const kv_layout *layout);

/* Whether the elements follow one another in row-major order, from `offset` on. */
bool kv_layout_is_packed(const kv_layout *layout);

/* False when each axis steps over all that the smaller strides cover, so no two elements meet. */
bool kv_layout_may_overlap(const kv_layout *layout);

/* Where the element at a row-major index lies in the storage. */
int64_t kv_layout_position(const kv_layout *layout, int64_t index);

/* The axes by falling stride, so that row-major order is the order in storage. */
kv_layout kv_layout_storage_order(const kv_layout *layout);
