#include "daemon/ops/axes.h"

#include "daemon/base/text.h"
#include "kernels/tensor/bits.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

int kv_axes_find(const kv_axes *axes, const char *name) {
    for (int axis = !axes->has_batch; axis < axes->count; axis++)
        if (strcmp(axes->names[axis], name) == 0)
            return axis;
    return -1;
}

static int number_axis(kv_axes *axes, const char *word, size_t length) {
    char *name = axes->names[axes->count];
    memcpy(name, word, length);
    name[length] = '\0';
    int known = kv_axes_find(axes, name);
    if (known >= 0)
        return known;
    axes->params[axes->count] = kv_op_param_index(axes->op, name);
    return axes->count++;
}

static kv_pattern parse_pattern(kv_axes *axes, const char *text) {
    kv_pattern pattern = {0};
    for (size_t length; (length = strcspn(text, " ")); text += length + (text[length] == ' ')) {
        if (text[length - 1] == '.') {
            pattern.has_batch = axes->has_batch = true;
            continue;
        }
        bool optional = text[length - 1] == '?', fixed = isdigit((unsigned char)*text);
        pattern.items[pattern.count].axis =
            fixed ? KV_FIXED : number_axis(axes, text, length - optional);
        pattern.items[pattern.count].extent = fixed ? strtoll(text, NULL, 10) : 0;
        pattern.items[pattern.count++].optional = optional;
        pattern.optional_count += optional;
    }
    return pattern;
}

void kv_axes_of(kv_axes *axes, const kv_op *op) {
    const kv_signature *signature = op->signature;
    axes->op = op;
    axes->count = 1;
    axes->has_batch = false;
    axes->params[KV_BATCH] = -1;
    memcpy(axes->names[KV_BATCH], "batch", sizeof "batch");
    for (int k = 0; k < signature->inputs.count; k++)
        axes->patterns[k] = parse_pattern(axes, signature->inputs.at[k].shape);
    for (int j = 0; j < signature->outputs.count; j++)
        axes->patterns[signature->inputs.count + j] =
            parse_pattern(axes, signature->outputs.at[j].shape);
    axes->along = signature->along ? kv_axes_find(axes, signature->along) : -1;
    axes->position_param = signature->along ? kv_op_param_index(op, "axis") : -1;
}

const kv_pattern *kv_pattern_of(const kv_axes *axes, const kv_spec *spec, int t) {
    int absent_inputs = axes->op->signature->inputs.count - spec->input_count;
    return &axes->patterns[t < spec->input_count ? t : t + absent_inputs];
}

/* Where the last axis that a pattern names stands, in a tensor of that rank. */
static int last_named_position(const kv_axes *axes, const kv_spec *spec, int rank) {
    if (axes->position_param < 0 || rank == 0)
        return rank - 1;
    return (int)((spec->params[axes->position_param].integer % rank + rank) % rank);
}

kv_axis_labels kv_axes_label(const kv_axes *axes, const kv_spec *spec, int t) {
    const kv_pattern *pattern = kv_pattern_of(axes, spec, t);
    int rank = spec->tensors[t].shape.rank, position = rank;
    kv_axis_labels labels = {0};
    for (int i = pattern->count - 1; i >= 0; i--)
        if (rank >= pattern->count || !pattern->items[i].optional)
            labels.at[--position] = pattern->items[i].axis;
    for (int batch = 0; position > 0; batch++)
        labels.at[--position] = KV_MAX_AXES + batch;
    for (int at = rank - 1; pattern->count && at > last_named_position(axes, spec, rank); at--) {
        int moving = labels.at[at];
        labels.at[at] = labels.at[at - 1];
        labels.at[at - 1] = moving;
    }
    return labels;
}

static bool blame_shape(int t, kv_error *error) {
    return kv_error_within(error, "/shapes/%d", t);
}

static bool check_rank(const kv_axes *axes, const kv_spec *spec, int t, kv_error *error) {
    const kv_pattern *pattern = kv_pattern_of(axes, spec, t);
    const kv_shape *shape = &spec->tensors[t].shape;
    if (shape->rank < pattern->count - pattern->optional_count ||
        (shape->rank > pattern->count && !pattern->has_batch)) {
        const kv_tensor_info *info = kv_tensor_info_of(spec, t);
        kv_invalid(error, "", "%s's %s has the shape [%s], so it can't be %s%s",
                   kv_spec_op_name(spec), info->name, info->shape,
                   shape->rank ? "" : "0-d: ", kv_shape_format(shape).text);
        return blame_shape(t, error);
    }
    if (axes->position_param < 0)
        return true;
    int64_t axis = spec->params[axes->position_param].integer, rank = kv_max(shape->rank, 1);
    return (axis >= -rank && axis < rank) ||
           kv_invalid(error, "/params/axis",
                      "axis %" PRId64 " is out of range for shape %s: use %" PRId64 " to %" PRId64,
                      axis, kv_shape_format(shape).text, -rank, rank - 1);
}

static bool disagree(const kv_spec *spec, int t, const char *axis, int64_t known, int64_t found,
                     bool broadcasts, kv_error *error) {
    char shapes[256] = "";
    for (int k = 0; k <= t; k++)
        kv_text_append(shapes, sizeof shapes, "%s%s",
                       k == 0  ? ""
                       : k < t ? ", "
                               : " and ",
                       kv_shape_format(&spec->tensors[k].shape).text);
    const kv_tensor_info *info = kv_tensor_info_of(spec, t);
    if (broadcasts)
        return kv_invalid(error, "/shapes", "the shapes %s don't broadcast together", shapes);
    kv_invalid(error, "",
               "the shapes %s don't suit %s: %s has the shape [%s], where %s must be %" PRId64
               ", not %" PRId64,
               shapes, kv_spec_op_name(spec), info->name, info->shape, axis, known, found);
    return blame_shape(t, error);
}

/* `batch` holds the batch axes from the last. */
static bool read_tensor(kv_extents *extents, kv_shape *batch, const kv_axes *axes,
                        const kv_spec *spec, int t, kv_error *error) {
    const kv_pattern *pattern = kv_pattern_of(axes, spec, t);
    const kv_shape *shape = &spec->tensors[t].shape;
    kv_axis_labels labels = kv_axes_label(axes, spec, t);
    for (int position = 0; position < shape->rank; position++) {
        int label = labels.at[position], in_batch = label - KV_MAX_AXES;
        int64_t found = shape->extents[position], fixed = 0;
        if (label == KV_FIXED)
            fixed = pattern->items[pattern->count - (shape->rank - position)].extent;
        int64_t *known = in_batch >= 0       ? &batch->extents[in_batch]
                         : label == KV_FIXED ? &fixed
                                             : &extents->extents[label];
        bool broadcasts = in_batch >= 0 || axes->op->signature->broadcasts;
        batch->rank = (int)kv_max(batch->rank, in_batch + 1);
        if (*known == KV_LEFT_OUT || (broadcasts && *known == 1))
            *known = found;
        else if (found != *known && !(broadcasts && found == 1))
            return disagree(spec, t, label > 0 && in_batch < 0 ? axes->names[label] : "an axis",
                            *known, found, broadcasts, error);
    }
    return true;
}

bool kv_extents_read(kv_extents *extents, const kv_axes *axes, const kv_spec *spec, int tensors,
                     kv_error *error) {
    kv_shape batch = {0, {1, 1, 1, 1, 1, 1, 1, 1}};
    for (int axis = 0; axis < axes->count; axis++)
        extents->extents[axis] =
            axes->params[axis] < 0 ? KV_LEFT_OUT : spec->params[axes->params[axis]].integer;
    for (int t = 0; t < tensors; t++)
        if (!check_rank(axes, spec, t, error) ||
            !read_tensor(extents, &batch, axes, spec, t, error))
            return false;
    extents->batch.rank = batch.rank;
    for (int i = 0; i < batch.rank; i++)
        extents->batch.extents[i] = batch.extents[batch.rank - 1 - i];
    return true;
}

kv_shape kv_extents_shape(const kv_extents *extents, const kv_axes *axes, const kv_spec *spec,
                          int t) {
    const kv_pattern *pattern = kv_pattern_of(axes, spec, t);
    kv_shape shape = pattern->has_batch ? extents->batch : (kv_shape){0};
    for (int i = 0; i < pattern->count && shape.rank < KV_MAX_RANK; i++) {
        int axis = pattern->items[i].axis;
        int64_t extent = axis == KV_FIXED ? pattern->items[i].extent : extents->extents[axis];
        if (extent == KV_LEFT_OUT)
            continue;
        int position = last_named_position(axes, spec, shape.rank + 1);
        for (int at = shape.rank++; at > position; at--)
            shape.extents[at] = shape.extents[at - 1];
        shape.extents[position] = extent;
    }
    return shape;
}
