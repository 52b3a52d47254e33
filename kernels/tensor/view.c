#include "kernels/tensor/view.h"

#include "kernels/tensor/convert.h"

KV_INLINE void copy_sized(char *to, int64_t to_step, const char *from, int64_t from_step,
                          int64_t count, int64_t size) {
    if (from_step == 0 && to_step == 1 && count > 0) { /* a broadcast: a loop that vectorises */
        uint64_t element;
        memcpy(&element, from, (size_t)size);
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * size, &element, (size_t)size);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
}

static void copy_run(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count,
                     size_t size) {
    if (to_step == 1 && from_step == 1)
        memcpy(to, from, (size_t)count * size);
    else if (size == 8)
        copy_sized(to, to_step, from, from_step, count, 8);
    else if (size == 4)
        copy_sized(to, to_step, from, from_step, count, 4);
    else if (size == 2)
        copy_sized(to, to_step, from, from_step, count, 2);
    else
        copy_sized(to, to_step, from, from_step, count, 1);
}

static int64_t inner_stride(const kv_layout *layout) {
    return layout->shape.rank ? layout->strides[layout->shape.rank - 1] : 1;
}

/* How many of `count` elements from `first` lie in one row. */
static int64_t run_length(const kv_layout *layout, int64_t first, int64_t count) {
    if (layout->shape.rank <= 1)
        return count;
    int64_t row = layout->shape.extents[layout->shape.rank - 1];
    return kv_min(count, row - first % row);
}

static bool is_one_run(const kv_view *view, int64_t first, int64_t count) {
    return count > 0 && inner_stride(&view->layout) == 1 &&
           run_length(&view->layout, first, count) == count;
}

void *kv_view_element(const kv_view *view, int64_t index) {
    return (char *)view->storage +
           (size_t)kv_layout_position(&view->layout, index) * kv_dtypes[view->dtype].size;
}

kv_number kv_view_get(const kv_view *view, int64_t index) {
    return kv_number_load(view->dtype, kv_view_element(view, index));
}

void kv_view_gather(const kv_view *view, int64_t first, int64_t count, void *packed) {
    size_t size = kv_dtypes[view->dtype].size;
    for (int64_t done = 0, run; done < count; done += run) {
        run = run_length(&view->layout, first + done, count - done);
        copy_run((char *)packed + (size_t)done * size, 1, kv_view_element(view, first + done),
                 inner_stride(&view->layout), run, size);
    }
}

void kv_view_scatter(const kv_view *view, int64_t first, int64_t count, const void *packed) {
    size_t size = kv_dtypes[view->dtype].size;
    for (int64_t done = 0, run; done < count; done += run) {
        run = run_length(&view->layout, first + done, count - done);
        copy_run(kv_view_element(view, first + done), inner_stride(&view->layout),
                 (const char *)packed + (size_t)done * size, 1, run, size);
    }
}

const void *kv_view_packed(const kv_view *view, int64_t first, int64_t count, void *scratch) {
    if (is_one_run(view, first, count))
        return kv_view_element(view, first);
    kv_view_gather(view, first, count, scratch);
    return scratch;
}

/* A broadcast scalar or column need be converted only once. */
static int64_t count_distinct(const kv_view *view, int64_t first, int64_t count) {
    bool repeats = count > 1 && inner_stride(&view->layout) == 0 &&
                   run_length(&view->layout, first, count) == count;
    return repeats ? 1 : count;
}

KV_HOT static void spread_first(void *wide, int64_t count) {
    uint64_t first;
    memcpy(&first, wide, sizeof first);
    for (int64_t i = 0; i < count; i++)
        memcpy((uint64_t *)wide + i, &first, sizeof first);
}

void kv_view_read_reals(const kv_view *view, int64_t first, int64_t count, double *reals) {
    uint64_t scratch[KV_BLOCK];
    int64_t distinct = count_distinct(view, first, count);
    kv_widen_reals(view->dtype, kv_view_packed(view, first, distinct, scratch), distinct, reals);
    if (distinct < count)
        spread_first(reals, count);
}

void kv_view_read_integers(const kv_view *view, int64_t first, int64_t count, int64_t *integers) {
    uint64_t scratch[KV_BLOCK];
    int64_t distinct = count_distinct(view, first, count);
    kv_widen_integers(view->dtype, kv_view_packed(view, first, distinct, scratch), distinct,
                      integers);
    if (distinct < count)
        spread_first(integers, count);
}

void kv_view_prefetch(const kv_view *view, int64_t first, int64_t count) {
    enum { CACHE_LINE = 64 };
    if (view->layout.shape.rank != 1 || view->layout.strides[0] != 1 ||
        first + count > view->layout.shape.extents[0])
        return;
    const char *start = kv_view_element(view, first);
    for (size_t at = 0; at < (size_t)count * kv_dtypes[view->dtype].size; at += CACHE_LINE)
        __builtin_prefetch(start + at);
}

void *kv_view_target(const kv_view *view, int64_t first, int64_t count, void *scratch) {
    return is_one_run(view, first, count) ? kv_view_element(view, first) : scratch;
}

void kv_view_write_reals(const kv_view *view, int64_t first, int64_t count, const double *reals) {
    uint64_t scratch[KV_BLOCK];
    void *packed = kv_view_target(view, first, count, scratch);
    kv_narrow_reals(view->dtype, reals, count, packed);
    if (packed == scratch)
        kv_view_scatter(view, first, count, scratch);
}

void kv_view_write_integers(const kv_view *view, int64_t first, int64_t count,
                            const int64_t *integers) {
    uint64_t scratch[KV_BLOCK];
    void *packed = kv_view_target(view, first, count, scratch);
    kv_narrow_integers(view->dtype, integers, count, packed);
    if (packed == scratch)
        kv_view_scatter(view, first, count, scratch);
}
