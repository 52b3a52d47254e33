/* A view of a node's elements. Unlike a kv_layout it may run backwards or overlap itself, and has
 * room for a convolution's windows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KV_MAX_VIEW_RANK = 12 };

typedef struct {
    int rank;
    int64_t offset;
    int64_t extents[KV_MAX_VIEW_RANK], strides[KV_MAX_VIEW_RANK];
} kv_strided;

/* Saturates at INT64_MAX. */
int64_t kv_strided_elements(const kv_strided *view);

/* The same extents, packed from 0. */
kv_strided kv_strided_packed(const kv_strided *view);

/* Axes [first, first + count) alone, from offset 0. */
kv_strided kv_strided_axes(const kv_strided *view, int first, int count);

/* The same elements in the same order, in the fewest axes: at least one. */
kv_strided kv_strided_coalesce(const kv_strided *view);

bool kv_strided_is_packed(const kv_strided *view);
bool kv_strided_may_overlap(const kv_strided *view);

/* Where elements [first, first + count) lie. These take a coalesced view. */
void kv_strided_positions(const kv_strided *view, int64_t first, int64_t count, int64_t *positions);

/* Those elements side by side: in place where they are already, else in `scratch`. */
const double *kv_strided_read(const kv_strided *view, const double *base, int64_t first,
                              int64_t count, double *scratch);

/* "[2,4]", for messages. */
typedef struct {
    char text[KV_MAX_VIEW_RANK * 21 + 3];
} kv_strided_text;
kv_strided_text kv_strided_format(const kv_strided *view);
