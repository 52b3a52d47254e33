#include "kernels/tensor/view.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { STORAGE = 4096 };

static kv_layout random_layout(unsigned *seed) {
    kv_shape shape = {.rank = rand_r(seed) % 5};
    int64_t strides[KV_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.extents[axis] = 1 + rand_r(seed) % 4;
        strides[axis] = (int64_t)(rand_r(seed) % 4) << rand_r(seed) % 6;
    }
    return kv_layout_strided(&shape, strides, rand_r(seed) % 3);
}

static int64_t position_by_coordinates(const kv_layout *layout, int64_t index) {
    int64_t coordinates[KV_MAX_RANK], position = layout->offset;
    kv_shape_unravel(&layout->shape, index, coordinates);
    for (int axis = 0; axis < layout->shape.rank; axis++)
        position += coordinates[axis] * layout->strides[axis];
    return position;
}

Test(layout, any_range_of_any_view_gathers_the_right_elements) {
    int32_t storage[STORAGE], packed[256];
    for (int32_t i = 0; i < STORAGE; i++)
        storage[i] = i;
    unsigned seed = 1;
    int wrong = 0;
    for (int trial = 0; trial < 3000; trial++) {
        kv_layout layout = random_layout(&seed);
        int64_t elements = kv_shape_elements(&layout.shape), first = rand_r(&seed) % elements;
        kv_view view = {KV_INT32, trial % 2 ? layout : kv_layout_coalesce(&layout), storage};
        kv_view_gather(&view, first, elements - first, packed);
        for (int64_t i = first; i < elements; i++)
            wrong += packed[i - first] != position_by_coordinates(&layout, i) ||
                     packed[i - first] >= layout.storage;
    }
    cr_expect_eq(wrong, 0);
}

Test(layout, no_overlap_goes_unnoticed) {
    unsigned seed = 2;
    int missed = 0, cleared = 0;
    for (int trial = 0; trial < 3000; trial++) {
        kv_layout layout = random_layout(&seed);
        uint8_t visits[STORAGE] = {0};
        bool overlaps = false;
        for (int64_t i = 0; i < kv_shape_elements(&layout.shape); i++)
            overlaps |= visits[kv_layout_position(&layout, i)]++ > 0;
        missed += overlaps && !kv_layout_may_overlap(&layout);
        cleared += !kv_layout_may_overlap(&layout);
    }
    cr_expect_eq(missed, 0);
    cr_expect_gt(cleared, 1000);
}

Test(layout, shapes_broadcast_as_in_numpy) {
    kv_shape result;
    cr_assert(kv_shape_broadcast(&(kv_shape){3, {2, 1, 4}}, &(kv_shape){2, {0, 1}}, &result));
    cr_expect_str_eq(kv_shape_format(&result).text, "[2,0,4]");
    cr_expect_not(kv_shape_broadcast(&(kv_shape){2, {2, 3}}, &(kv_shape){1, {2}}, &result));
}

Test(layout, sizes_saturate) {
    kv_shape huge = {2, {INT64_C(1) << 40, INT64_C(1) << 40}};
    cr_expect_eq(kv_shape_elements(&huge), INT64_MAX);
    cr_expect_eq(kv_layout_strided(&(kv_shape){1, {64}}, (int64_t[]){INT64_C(1) << 60}, 0).storage,
                 INT64_MAX);
}
