/* Between a signature's named axes and its tensors' shapes. */
#pragma once

#include "daemon/ops/op.h"

enum {
    KV_BATCH = 0,    /* the number of the axis that stands for "batch..." */
    KV_FIXED = -1,   /* in place of an axis's number, where the signature gives the extent */
    KV_LEFT_OUT = -1 /* in place of an optional axis's extent */
};

/* One tensor's shape, as its signature spells it. */
typedef struct {
    bool has_batch, follows_steps;
    int count, optional_count;
    struct {
        int axis;
        int64_t extent, per; /* its own is the axis's times the first over the second; a fixed axis
                                counts as 1 */
        bool optional;
    } items[KV_MAX_RANK];
} kv_pattern;

/* An op's signature, parsed. */
typedef struct {
    const kv_op *op;
    int count;
    char names[KV_MAX_AXES][KV_AXIS_NAME_SIZE];
    int params[KV_MAX_AXES]; /* the param that an axis is named after, or -1 */
    int along;               /* or -1 */
    int position_param;      /* the param that places `along`, or -1 */
    bool has_batch;
    bool broadcasts; /* the named axes do, as in an elementwise op and its backward pass */
    kv_pattern patterns[KV_MAX_TENSORS]; /* of every input that it may have, then of the outputs */
} kv_axes;

/* For a shape that a user wrote, with single spaces. */
bool kv_pattern_is_valid(const char *shape);

/* An op with too many axes gets a count of KV_MAX_AXES. */
void kv_axes_of(kv_axes *axes, const kv_op *op);

/* -1 if the op has none of that name. */
int kv_axes_find(const kv_axes *axes, const char *name);

/* Of a spec's tensor number t. */
const kv_pattern *kv_pattern_of(const kv_axes *axes, const kv_spec *spec, int t);

/* What the axes come to in one case. */
typedef struct {
    kv_shape batch;
    int64_t extents[KV_MAX_AXES]; /* 0 is unused */
} kv_extents;

/* Reads them off the shapes of a spec's first `tensors`, which must agree. */
bool kv_extents_read(kv_extents *extents, const kv_axes *axes, const kv_spec *spec, int tensors,
                     kv_error *error);

/* Whether every scaled axis comes out whole. */
bool kv_extents_divide(const kv_extents *extents, const kv_axes *axes);

/* The shape that they give tensor t, whose rank must suit the spec's `axis`. */
kv_shape kv_extents_shape(const kv_extents *extents, const kv_axes *axes, const kv_spec *spec,
                          int t);

/* What stands at each position of tensor t: a named axis's number, KV_FIXED, or else KV_MAX_AXES +
 * i for the ith batch axis from the last. */
typedef struct {
    int at[KV_MAX_RANK];
    int64_t times[KV_MAX_RANK], per[KV_MAX_RANK]; /* what the axis is scaled by there */
} kv_axis_labels;
kv_axis_labels kv_axes_label(const kv_axes *axes, const kv_spec *spec, int t);
