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
    if (axes->count == KV_MAX_AXES)
        return KV_FIXED;
    char *name = axes->names[axes->count];
    memcpy(name, word, length);
    name[length] = '\0';
    int known = kv_axes_find(axes, name);
    if (known >= 0)
        return known;
    axes->params[axes->count] = kv_op_param_index(axes->op, name);
    return axes->count++;
}

static size_t read_factor(const char *text, char symbol, int64_t *factor) {
    size_t digits = *text == symbol ? strspn(text + 1, "0123456789") : 0;
    *factor = digits > 0 && digits < 5 ? strtoll(text + 1, NULL, 10) : 1;
    return digits > 0 && digits < 5 && *factor > 0 ? digits + 1 : 0;
}

/* One axis of a shape. */
typedef struct {
    size_t name_length; /* 0 for a fixed extent */
    size_t length;
    int64_t times, per;
} axis_word;

static axis_word read_axis_word(const char *text) {
    axis_word word = {.length = strspn(text, "0123456789"), .per = 1};
    if (word.length > 0) {
        word.times = strtoll(text, NULL, 10);
        return word;
    }
    while (isascii(text[word.length]) && (isalnum(text[word.length]) || text[word.length] == '_'))
        word.name_length = ++word.length;
    word.length += read_factor(text + word.length, '*', &word.times);
    word.length += read_factor(text + word.length, '/', &word.per);
    return word;
}

static const char batch_word[] = "batch...";

bool kv_pattern_is_valid(const char *shape) {
    bool has_batch = strncmp(shape, batch_word, strlen(batch_word)) == 0;
    shape += has_batch ? strlen(batch_word) : 0;
    for (int count = has_batch; *shape; count++) {
        if (count == KV_MAX_RANK || (count > 0 && *shape++ != ' '))
            return false;
        axis_word word = read_axis_word(shape);
        if (word.name_length ? word.name_length >= KV_AXIS_NAME_SIZE
                             : !isdigit((unsigned char)*shape) || word.times > KV_MAX_ELEMENTS)
            return false;
        shape += word.length;
    }
    return true;
}

static kv_pattern parse_pattern(kv_axes *axes, const char *text) {
    kv_pattern pattern = {.follows_steps = !text};
    for (size_t length; text && (length = strcspn(text, " "));
         text += length + (text[length] == ' ')) {
        if (text[length - 1] == '.') {
            pattern.has_batch = axes->has_batch = true;
            continue;
        }
        axis_word word = read_axis_word(text);
        bool optional = text[length - 1] == '?';
        pattern.items[pattern.count].axis =
            word.name_length ? number_axis(axes, text, word.name_length) : KV_FIXED;
        pattern.items[pattern.count].extent = word.times;
        pattern.items[pattern.count].per = word.per;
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
    axes->broadcasts = (op->forward ? op->forward : op)->signature->broadcasts;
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
    kv_axis_labels labels = {.times = {1, 1, 1, 1, 1, 1, 1, 1}, .per = {1, 1, 1, 1, 1, 1, 1, 1}};
    for (int i = pattern->count - 1; i >= 0; i--)
        if (rank >= pattern->count || !pattern->items[i].optional) {
            labels.at[--position] = pattern->items[i].axis;
            labels.times[position] = pattern->items[i].extent;
            labels.per[position] = pattern->items[i].per;
        }
    for (int batch = 0; position > 0; batch++)
        labels.at[--position] = pattern->follows_steps ? KV_FIXED : KV_MAX_AXES + batch;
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
    const kv_shape *shape = &spec->tensors[t].shape;
    kv_axis_labels labels = kv_axes_label(axes, spec, t);
    for (int position = 0; position < shape->rank; position++) {
        int label = labels.at[position], in_batch = label - KV_MAX_AXES;
        int64_t found = shape->extents[position], fixed = labels.times[position];
        if (label != KV_FIXED && found * labels.per[position] % labels.times[position] != 0)
            return disagree(spec, t, "that axis", kv_divide_up(found, fixed) * fixed, found, false,
                            error);
        found = label == KV_FIXED ? found : found * labels.per[position] / labels.times[position];
        int64_t *known = in_batch >= 0       ? &batch->extents[in_batch]
                         : label == KV_FIXED ? &fixed
                                             : &extents->extents[label];
        bool broadcasts = in_batch >= 0 || axes->broadcasts;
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
        if (!kv_pattern_of(axes, spec, t)->follows_steps &&
            (!check_rank(axes, spec, t, error) ||
             !read_tensor(extents, &batch, axes, spec, t, error)))
            return false;
    extents->batch.rank = batch.rank;
    for (int i = 0; i < batch.rank; i++)
        extents->batch.extents[i] = batch.extents[batch.rank - 1 - i];
    return true;
}

bool kv_extents_divide(const kv_extents *extents, const kv_axes *axes) {
    const kv_signature *signature = axes->op->signature;
    for (int t = 0; t < signature->inputs.count + signature->outputs.count; t++)
        for (int i = 0; i < axes->patterns[t].count; i++) {
            const kv_pattern *pattern = &axes->patterns[t];
            int axis = pattern->items[i].axis;
            if (axis != KV_FIXED &&
                extents->extents[axis] * pattern->items[i].extent % pattern->items[i].per != 0)
                return false;
        }
    return true;
}

kv_shape kv_extents_shape(const kv_extents *extents, const kv_axes *axes, const kv_spec *spec,
                          int t) {
    const kv_pattern *pattern = kv_pattern_of(axes, spec, t);
    kv_shape shape = pattern->has_batch ? extents->batch : (kv_shape){0};
    for (int i = 0; i < pattern->count && shape.rank < KV_MAX_RANK; i++) {
        int axis = pattern->items[i].axis;
        int64_t extent = axis == KV_FIXED ? 1 : extents->extents[axis];
        if (extent == KV_LEFT_OUT)
            continue;
        extent = extent * pattern->items[i].extent / pattern->items[i].per;
        int position = last_named_position(axes, spec, shape.rank + 1);
        for (int at = shape.rank++; at > position; at--)
            shape.extents[at] = shape.extents[at - 1];
        shape.extents[position] = extent;
    }
    return shape;
}
