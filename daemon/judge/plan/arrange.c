#include "daemon/judge/plan/arrange.h"

#include "kernels/tensor/bits.h"

/* Column-major; the last two axes swapped; or the second axis innermost, as channels-last is. */
static void transpose(const kv_shape *shape, int64_t *strides, int variant) {
    int rank = shape->rank, inner = variant == 1 ? rank - 2 : 1;
    int64_t step = 1;
    for (int i = 0; i < rank; i++) {
        int axis = i;
        if (variant > 0 && rank > 2)
            axis = i == 0 ? inner : rank - i - (rank - i <= inner);
        strides[axis] = step;
        step *= kv_max(shape->extents[axis], 1);
    }
}

/* Stretches the first axis of several elements. */
static void spread(const kv_shape *shape, int64_t *strides) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->extents[axis] > 1) {
            strides[axis] += (INT64_C(1) << 31) / (shape->extents[axis] - 1);
            return;
        }
}

/* Extreme bounds can ask for a shape whose strides overflow. It stays packed, and is refused later.
 */
static bool has_room_for_strides(const kv_shape *shape) {
    double span = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        span *= (double)kv_max(shape->extents[axis], 1);
    return span < 0x1p61;
}

void kv_arrange(kv_tensor_spec *tensor, kv_arrangement arrangement, int turn) {
    const kv_shape *shape = &tensor->shape;
    if (!has_room_for_strides(shape))
        return;
    kv_layout packed = kv_layout_contiguous(shape);
    int64_t *strides = tensor->strides.extents;
    tensor->offset = arrangement == KV_MISALIGNED;
    tensor->has_storage = arrangement == KV_PADDED;
    tensor->has_strides = arrangement != KV_PACKED && !tensor->offset && !tensor->has_storage;
    tensor->storage = tensor->strides = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        tensor->storage.extents[axis] += axis == shape->rank - 1 ? 11 : 2;
        strides[axis] = packed.strides[axis] * (arrangement == KV_STRIDED ? 2 : 1);
        if (arrangement == KV_DEGENERATE && shape->extents[axis] == 1)
            strides[axis] += (axis + turn) % 2 || axis == 0 ? 1 + axis : 0;
        if (arrangement == KV_NEW_AXES && shape->extents[axis] == 1)
            strides[axis] = 0;
    }
    if (arrangement == KV_TRANSPOSED)
        transpose(shape, strides, turn % 3);
    else if (arrangement == KV_SPREAD)
        spread(shape, strides);
    else if (arrangement == KV_EXPANDED && shape->rank > 0)
        strides[turn % shape->rank] = 0;
}
