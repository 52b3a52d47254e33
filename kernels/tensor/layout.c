#include "kernels/tensor/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int64_t saturating_product(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static int64_t saturating_sum(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

int64_t kv_shape_elements(const kv_shape *shape) {
    int64_t elements = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        elements = saturating_product(elements, shape->extents[axis]);
    return elements;
}

bool kv_shape_equal(const kv_shape *a, const kv_shape *b) {
    return a->rank == b->rank &&
           memcmp(a->extents, b->extents, (size_t)a->rank * sizeof *a->extents) == 0;
}

static int64_t extent_from_end(const kv_shape *shape, int back) {
    return back <= shape->rank ? shape->extents[shape->rank - back] : 1;
}

bool kv_shape_broadcast(const kv_shape *a, const kv_shape *b, kv_shape *result) {
    kv_shape both = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int back = 1; back <= both.rank; back++) {
        int64_t left = extent_from_end(a, back), right = extent_from_end(b, back);
        if (left != right && left != 1 && right != 1)
            return false;
        both.extents[both.rank - back] = left == 1 ? right : left;
    }
    *result = both;
    return true;
}

void kv_shape_unravel(const kv_shape *shape, int64_t index, int64_t *coordinates) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        coordinates[axis] = index % shape->extents[axis];
        index /= shape->extents[axis];
    }
}

kv_shape_text kv_shape_format(const kv_shape *shape) {
    kv_shape_text out = {"["};
    size_t used = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 axis ? "," : "", shape->extents[axis]);
    out.text[used] = ']';
    return out;
}

kv_layout kv_layout_contiguous(const kv_shape *shape) {
    return kv_layout_tile(shape, shape);
}

kv_layout kv_layout_tile(const kv_shape *shape, const kv_shape *tile) {
    kv_layout layout = {.shape = *shape, .storage = kv_shape_elements(tile)};
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        layout.strides[axis] = stride;
        stride = saturating_product(stride, tile->extents[axis] ? tile->extents[axis] : 1);
    }
    return layout;
}

kv_layout kv_layout_strided(const kv_shape *shape, const int64_t *strides, int64_t offset) {
    kv_layout layout = {.shape = *shape, .offset = offset, .storage = offset};
    memcpy(layout.strides, strides, (size_t)shape->rank * sizeof *strides);
    if (kv_shape_elements(shape) == 0)
        return layout;
    layout.storage = saturating_sum(offset, 1);
    for (int axis = 0; axis < shape->rank; axis++)
        layout.storage = saturating_sum(
            layout.storage, saturating_product(shape->extents[axis] - 1, strides[axis]));
    return layout;
}

kv_layout kv_layout_broadcast(const kv_layout *layout, const kv_shape *shape) {
    kv_layout wide = {.shape = *shape, .offset = layout->offset, .storage = layout->storage};
    for (int back = 1; back <= layout->shape.rank; back++)
        if (extent_from_end(&layout->shape, back) != 1)
            wide.strides[shape->rank - back] = layout->strides[layout->shape.rank - back];
    return wide;
}

kv_layout kv_layout_coalesce(const kv_layout *layout) {
    kv_layout few = {.shape = {1, {1}}, .strides = {1}, layout->offset, layout->storage};
    if (kv_shape_elements(&layout->shape) == 0) {
        few.shape.extents[0] = 0;
        return few;
    }
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t extent = layout->shape.extents[axis], stride = layout->strides[axis];
        int last = few.shape.rank - 1;
        if (extent == 1)
            continue;
        if (few.shape.extents[last] != 1 && few.strides[last] != extent * stride) {
            last = few.shape.rank++;
            few.shape.extents[last] = 1;
        }
        few.shape.extents[last] *= extent;
        few.strides[last] = stride;
    }
    return few;
}

bool kv_layout_is_packed(const kv_layout *layout) {
    kv_layout few = kv_layout_coalesce(layout);
    return few.shape.rank == 1 && few.strides[0] == 1;
}

kv_layout kv_layout_storage_order(const kv_layout *layout) {
    kv_layout sorted = *layout;
    for (int axis = 1; axis < sorted.shape.rank; axis++) {
        int64_t extent = sorted.shape.extents[axis], stride = sorted.strides[axis];
        int slot = axis;
        for (; slot > 0 && sorted.strides[slot - 1] < stride; slot--) {
            sorted.strides[slot] = sorted.strides[slot - 1];
            sorted.shape.extents[slot] = sorted.shape.extents[slot - 1];
        }
        sorted.strides[slot] = stride;
        sorted.shape.extents[slot] = extent;
    }
    return sorted;
}

bool kv_layout_may_overlap(const kv_layout *layout) {
    if (kv_shape_elements(&layout->shape) == 0)
        return false;
    kv_layout sorted = kv_layout_storage_order(layout);
    int64_t covered = 1;
    for (int axis = sorted.shape.rank - 1; axis >= 0; axis--) {
        if (sorted.shape.extents[axis] > 1 && sorted.strides[axis] < covered)
            return true;
        covered += (sorted.shape.extents[axis] - 1) * sorted.strides[axis];
    }
    return false;
}

int64_t kv_layout_position(const kv_layout *layout, int64_t index) {
    int64_t position = layout->offset;
    for (int axis = layout->shape.rank - 1; axis > 0; axis--) {
        position += index % layout->shape.extents[axis] * layout->strides[axis];
        index /= layout->shape.extents[axis];
    }
    return layout->shape.rank ? position + index * layout->strides[0] : position;
}

bool kv_layout_equal(const kv_layout *a, const kv_layout *b) {
    bool equal = kv_shape_equal(&a->shape, &b->shape) && a->offset == b->offset;
    for (int axis = 0; equal && axis < a->shape.rank; axis++)
        equal = a->strides[axis] == b->strides[axis];
    return equal;
}
