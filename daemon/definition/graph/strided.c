#include "daemon/definition/graph/strided.h"

#include "daemon/base/text.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <stdlib.h>

int64_t kv_strided_elements(const kv_strided *view) {
    int64_t product = 1;
    for (int axis = 0; axis < view->rank; axis++)
        if (__builtin_mul_overflow(product, view->extents[axis], &product))
            product = INT64_MAX;
    return product;
}

kv_strided kv_strided_packed(const kv_strided *view) {
    kv_strided packed = *view;
    uint64_t step = 1; /* may wrap for a shape that is then refused */
    packed.offset = 0;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        packed.strides[axis] = (int64_t)step;
        step *= (uint64_t)kv_max(view->extents[axis], 1);
    }
    return packed;
}

kv_strided kv_strided_axes(const kv_strided *view, int first, int count) {
    kv_strided part = {.rank = count};
    memcpy(part.extents, view->extents + first, (size_t)count * sizeof(int64_t));
    memcpy(part.strides, view->strides + first, (size_t)count * sizeof(int64_t));
    return part;
}

kv_strided kv_strided_coalesce(const kv_strided *view) {
    kv_strided merged = {1, view->offset, {1}, {1}};
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t extent = view->extents[axis], stride = view->strides[axis];
        int last = merged.rank - 1;
        if (extent == 0)
            return (kv_strided){1, 0, {0}, {1}};
        if (extent == 1)
            continue;
        if (merged.extents[last] > 1 && merged.strides[last] != extent * stride)
            merged.extents[last = merged.rank++] = 1;
        merged.extents[last] *= extent;
        merged.strides[last] = stride;
    }
    return merged;
}

bool kv_strided_is_packed(const kv_strided *view) {
    kv_strided merged = kv_strided_coalesce(view);
    return merged.rank == 1 && merged.strides[0] == 1;
}

/* None meet if each axis steps over all that the axes of smaller strides cover. */
bool kv_strided_may_overlap(const kv_strided *view) {
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t stride = llabs(view->strides[axis]), covered = 0;
        for (int other = 0; other < view->rank; other++)
            if (other != axis && llabs(view->strides[other]) <= stride)
                covered += (view->extents[other] - 1) * llabs(view->strides[other]);
        if (view->extents[axis] > 1 && stride <= covered)
            return true;
    }
    return false;
}

/* Walks a view in runs along its last axis. */
typedef struct {
    const kv_strided *view;
    int64_t at[KV_MAX_VIEW_RANK], position;
} walk;

/* A batch of tiny products starts millions of walks, so this clears and divides no more than it
 * must. */
KV_INLINE void start_walk(walk *self, const kv_strided *view, int64_t first) {
    self->view = view;
    self->position = view->offset;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        int64_t extent = view->extents[axis],
                rest = first < extent || extent == 0 ? 0 : first / extent;
        self->at[axis] = first - rest * extent;
        self->position += self->at[axis] * view->strides[axis];
        first = rest;
    }
}

KV_INLINE int64_t run_length(const walk *self, int64_t wanted) {
    int last = self->view->rank - 1;
    return kv_min(wanted, self->view->extents[last] - self->at[last]);
}

KV_INLINE void next_run(walk *self) {
    const kv_strided *view = self->view;
    for (int axis = view->rank - 1; axis > 0; axis--) {
        self->position += view->strides[axis - 1] - self->at[axis] * view->strides[axis];
        self->at[axis] = 0;
        if (++self->at[axis - 1] < view->extents[axis - 1])
            return;
    }
}

void kv_strided_positions(const kv_strided *view, int64_t first, int64_t count,
                          int64_t *positions) {
    walk self;
    start_walk(&self, view, first);
    for (int64_t done = 0, run; done < count; done += run, next_run(&self)) {
        run = run_length(&self, count - done);
        for (int64_t i = 0; i < run; i++)
            positions[done + i] = self.position + i * view->strides[view->rank - 1];
    }
}

KV_HOT const double *kv_strided_read(const kv_strided *view, const double *base, int64_t first,
                                     int64_t count, double *scratch) {
    walk self;
    start_walk(&self, view, first);
    int64_t stride = view->strides[view->rank - 1];
    if (stride == 1 && run_length(&self, count) == count)
        return base + self.position;
    for (int64_t done = 0, run; done < count; done += run, next_run(&self)) {
        const double *restrict from = base + self.position;
        double *restrict to = scratch + done;
        run = run_length(&self, count - done);
        if (stride == 0)
            for (int64_t i = 0; i < run; i++)
                to[i] = *from;
        else
            for (int64_t i = 0; i < run; i++)
                to[i] = from[i * stride];
    }
    return scratch;
}

kv_strided_text kv_strided_format(const kv_strided *view) {
    kv_strided_text out = {"["};
    for (int axis = 0; axis < view->rank; axis++)
        kv_text_append(out.text, sizeof out, "%s%" PRId64, axis ? "," : "", view->extents[axis]);
    kv_text_append(out.text, sizeof out, "]");
    return out;
}
