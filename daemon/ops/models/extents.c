/* These rules go by the names that the ops give their axes and params. */
#include "daemon/ops/models/extents.h"

#include "kernels/tensor/bits.h"

#include <stdio.h>

enum { MOST_TRIES = 256, USUAL_EXTENTS = 11 };

typedef struct {
    int64_t *extent; /* NULL if the op has no such axis */
    const kv_bound *bound;
} axis;

typedef struct {
    const kv_spec *job;
    const kv_axes *axes;
    kv_extents *extents;
} suiting;

static axis axis_named(const suiting *self, const char *name) {
    int number = kv_axes_find(self->axes, name);
    return (axis){number > 0 ? &self->extents->extents[number] : NULL,
                  kv_offer_bound(&self->job->offer, name)};
}

/* Such as "stride_h", or "stride" where the op has no param for each axis. */
static int64_t param_along(const suiting *self, const char *name, char letter, int64_t absent) {
    char own[KV_NAME_SIZE];
    snprintf(own, sizeof own, "%s_%c", name, letter);
    int i = kv_op_param_index(self->job->op, own);
    i = i >= 0 ? i : kv_op_param_index(self->job->op, name);
    return i >= 0 ? self->job->params[i].integer : absent;
}

static int64_t param_named(const suiting *self, const char *name) {
    int i = kv_op_param_index(self->job->op, name);
    return i >= 0 ? self->job->params[i].integer : 0;
}

static void lengthen(axis own, int64_t least) {
    if (own.extent && *own.extent < least)
        *own.extent = kv_max(kv_bound_up(own.bound, least), *own.extent);
}

static bool allows(const kv_bound *bound, int64_t extent) {
    return extent > 0 && extent <= KV_MAX_ELEMENTS && kv_bound_up(bound, extent) == extent;
}

/* Makes `whole` the nearest multiple of `parts`, from above or else from below. `each`, if the op
 * has it, becomes their quotient. */
static bool divide(axis whole, int64_t parts, axis each) {
    for (int step = 1; whole.extent && parts > 0 && step >= -1; step -= 2) {
        int64_t (*nearest)(const kv_bound *, int64_t) = step > 0 ? kv_bound_up : kv_bound_down;
        int64_t quotient = kv_divide_up(*whole.extent, parts);
        for (int tries = 0; tries < MOST_TRIES; tries++) {
            quotient = nearest(each.bound, quotient);
            if (quotient < 1 || quotient > KV_MAX_ELEMENTS / parts)
                break;
            if (allows(whole.bound, quotient * parts)) {
                *whole.extent = quotient * parts;
                if (each.extent)
                    *each.extent = quotient;
                return true;
            }
            int64_t next = nearest(whole.bound, quotient * parts);
            quotient = next < 0 ? 0 : step > 0 ? kv_divide_up(next, parts) : next / parts;
        }
    }
    return false;
}

/* Where the bounds hold the query heads, fewer key heads may divide them. */
static void share_heads(const suiting *self) {
    axis shared = axis_named(self, "h_kv"), heads = axis_named(self, "h");
    if (!shared.extent)
        return;
    int64_t count = kv_min(*shared.extent, kv_bound_down(heads.bound, KV_MAX_ELEMENTS));
    for (int tries = 0; tries < MOST_TRIES && (count = kv_bound_down(shared.bound, count)) > 0;
         tries++, count--)
        if (divide(heads, count, (axis){0})) {
            *shared.extent = count;
            return;
        }
}

/* A window must fit in its padded axis. A transposed convolution must outgrow its padding. */
static void fit_window(const suiting *self, char letter) {
    axis own = axis_named(self, (char[]){letter, 0}),
         filter = axis_named(self, (char[]){'k', letter, 0});
    int64_t size = filter.extent ? kv_min(*filter.extent, INT32_MAX)
                                 : param_along(self, "kernel_size", letter, 0);
    if (size == 0)
        return;
    int64_t span = param_along(self, "dilation", letter, 1) * (size - 1) + 1,
            padding = 2 * param_along(self, "padding", letter, 0);
    bool is_transposed = param_along(self, "output_padding", letter, -1) >= 0;
    lengthen(own, is_transposed ? 1 + kv_divide_up(kv_max(padding + 1 - span, 0),
                                                   param_along(self, "stride", letter, 1))
                                : span - padding);
}

void kv_suit_extents(const kv_spec *job, const kv_axes *axes, kv_extents *extents) {
    const suiting self = {job, axes, extents};
    if (job->op->is_custom)
        return;
    share_heads(&self);
    lengthen(axis_named(&self, "experts"), param_named(&self, "k"));
    divide(axis_named(&self, "c"), param_named(&self, "groups"), axis_named(&self, "c_group"));
    divide(axis_named(&self, "o"), param_named(&self, "groups"), axis_named(&self, "o_group"));
    for (const char *letter = "dhw"; *letter; letter++)
        fit_window(&self, *letter);
}

/* An axis whose extents from `first` up to `last` give way to the usual ones. Those beyond are a
 * plan's test of a 16-bit grid. */
static const struct {
    const char *name, *beside; /* the rule holds only in an op that has both axes */
    int64_t first, last, usual[USUAL_EXTENTS];
} short_axes[] = {{"b", "b", 6, UINT16_MAX, {2, 1, 3, 2, 2, 3, 1, 2, 5, 2, 3}},
                  {"h", "h_kv", 9, UINT16_MAX, {4, 6, 2, 8, 4, 12, 3, 32, 2, 4, 1}},
                  {"h_kv", "h", 5, UINT16_MAX, {2, 1, 2, 3, 1, 4, 2, 8, 2, 2, 3}},
                  {"kd", "d", 8, INT64_MAX, {3, 1, 2, 3, 2, 5, 3, 4, 1, 3, 2}},
                  {"kh", "h", 9, INT64_MAX, {3, 1, 5, 3, 2, 7, 3, 4, 3, 3, 11}},
                  {"kw", "w", 9, INT64_MAX, {3, 5, 3, 1, 3, 4, 3, 7, 3, 11, 2}}};

unsigned kv_shorten_axes(const kv_spec *job, const kv_axes *axes, kv_extents *extents) {
    const suiting self = {job, axes, extents};
    unsigned changed = 0;
    for (size_t i = 0; i < sizeof short_axes / sizeof *short_axes && !job->op->is_custom; i++) {
        axis own = axis_named(&self, short_axes[i].name);
        if (!own.extent || !axis_named(&self, short_axes[i].beside).extent ||
            *own.extent < short_axes[i].first || *own.extent > short_axes[i].last ||
            (own.bound && own.bound->max < KV_MAX_ELEMENTS))
            continue;
        *own.extent = short_axes[i].usual[*own.extent % USUAL_EXTENTS];
        changed |= 1U << (own.extent - extents->extents);
    }
    return changed;
}
