/* A single case's shapes and layouts. */
#include "daemon/definition/shapes.h"
#include "daemon/judge/validate/parts.h"

/* An empty shape's other extents count too, as they make its strides. */
static bool check_shape(const kv_shape *shape, kv_error *error) {
    kv_shape nonempty = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->extents[axis] < 0)
            return kv_invalid(error, "/shapes", "shapes can't have a negative extent, as %s does",
                              kv_shape_format(shape).text);
        nonempty.extents[axis] += shape->extents[axis] == 0;
    }
    if (kv_shape_elements(&nonempty) > KV_MAX_ELEMENTS)
        return kv_invalid(error, "/shapes", "shapes are limited to 2^48 elements, and %s has more",
                          kv_shape_format(shape).text);
    return true;
}

static bool check_shape_count(const kv_spec *spec, kv_error *error) {
    int given = spec->shape_count;
    if (spec->input_count == 0)
        return given == 1 ||
               kv_invalid(error, "/shapes", "%s has no inputs, so shapes holds only its output's",
                          kv_spec_op_name(spec));
    bool lacks_gradients = spec->op->forward &&
                           given == spec->op->forward->signature->inputs.required &&
                           spec->input_count == spec->op->signature->inputs.required;
    if (given > 1 && given < kv_spec_operands(spec) && !lacks_gradients)
        return kv_invalid(error, "/shapes", "%s takes %d inputs, but shapes has %d",
                          kv_spec_op_name(spec), spec->input_count, given);
    if (spec->has_scalar && given == 2 && spec->inputs[1].shape.rank != 0)
        return kv_invalid(error, "/shapes/1", "the second input is a scalar, so its shape is []");
    return true;
}

/* Where one shape serves every input, an axis that the first lacks copies the first that it has. */
static void share_shape(kv_spec *spec, const kv_axes *axes, kv_extents extents) {
    bool in_first[KV_MAX_AXES] = {0};
    for (int i = 0; i < axes->patterns[0].count; i++)
        if (axes->patterns[0].items[i].axis != KV_FIXED)
            in_first[axes->patterns[0].items[i].axis] = true;
    for (int axis = 2; in_first[1] && axis < axes->count; axis++)
        if (!in_first[axis] && axes->params[axis] < 0 && spec->shape_count == 1)
            extents.extents[axis] = extents.extents[1];
    for (int k = spec->shape_count; k < kv_spec_operands(spec); k++)
        spec->inputs[k].shape = kv_extents_shape(&extents, axes, spec, k);
}

static int find_along(const kv_spec *spec, const kv_axes *axes, int t) {
    kv_axis_labels labels = kv_axes_label(axes, spec, t);
    for (int position = 0; position < spec->tensors[t].shape.rank; position++) {
        int axis = labels.at[position];
        if (axes->along >= 0 && axis > 0 && axis < KV_MAX_AXES &&
            (axis == axes->along || axes->params[axis] >= 0))
            return position;
    }
    return -1;
}

bool kv_shapes_validate(kv_spec *spec, const kv_axes *axes, kv_extents *extents, kv_error *error) {
    int given = spec->input_count ? spec->input_count : 1;
    if (!check_shape_count(spec, error))
        return false;
    for (int t = 0; t < spec->shape_count; t++)
        if (!check_shape(&spec->tensors[t].shape, error))
            return false;
    if (spec->shape_count < kv_spec_operands(spec)) {
        if (!kv_extents_read(extents, axes, spec, spec->shape_count, error))
            return false;
        share_shape(spec, axes, *extents);
    }
    spec->shape_count = given;
    if (!kv_extents_read(extents, axes, spec, given, error))
        return false;
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        if (t >= given)
            spec->tensors[t].shape = kv_extents_shape(extents, axes, spec, t);
        spec->tensors[t].along = find_along(spec, axes, t);
    }
    if (spec->op->check_shapes && !spec->op->check_shapes(spec, error))
        return false;
    if (spec->op->steps && !kv_shape_outputs(spec, error))
        return false;
    for (int j = 0; j < spec->output_count; j++)
        if (!check_shape(&spec->outputs[j].shape, error))
            return false;
    return true;
}

static bool lay_out_tile(kv_tensor_spec *tensor, kv_error *error) {
    if (tensor->has_strides || tensor->offset)
        return kv_invalid(error, "/storage", "give storage, or strides and offset, not both");
    bool fits = tensor->storage.rank == tensor->shape.rank;
    for (int axis = 0; fits && axis < tensor->shape.rank; axis++)
        fits = tensor->storage.extents[axis] >= tensor->shape.extents[axis];
    if (!fits)
        return kv_invalid(error, "/storage",
                          "storage %s must have the rank of the shape %s, and no smaller extent",
                          kv_shape_format(&tensor->storage).text,
                          kv_shape_format(&tensor->shape).text);
    tensor->layout = kv_layout_tile(&tensor->shape, &tensor->storage);
    return true;
}

static bool lay_out_strides(kv_tensor_spec *tensor, kv_error *error) {
    kv_layout packed = kv_layout_contiguous(&tensor->shape);
    const int64_t *strides = tensor->has_strides ? tensor->strides.extents : packed.strides;
    if (tensor->has_strides && tensor->strides.rank != tensor->shape.rank)
        return kv_invalid(error, "/strides", "strides has %d entries, but the shape %s has %d",
                          tensor->strides.rank, kv_shape_format(&tensor->shape).text,
                          tensor->shape.rank);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (strides[axis] < 0 || strides[axis] > KV_MAX_ELEMENTS)
            return kv_invalid(error, "/strides", "strides must be from 0 to 2^48");
    if (tensor->offset < 0)
        return kv_invalid(error, "/offset", "offset can't be negative");
    tensor->layout = kv_layout_strided(&tensor->shape, strides, tensor->offset);
    return true;
}

static bool lay_out_in_place(const kv_spec *spec, kv_tensor_spec *output, kv_error *error) {
    int k = output->alias;
    if (output != spec->outputs || k >= kv_spec_operands(spec) || !kv_op_can_alias(spec->op, k) ||
        spec->inputs[k].dtype != output->dtype ||
        !kv_shape_equal(&spec->inputs[k].shape, &output->shape))
        return kv_invalid(error, "/alias",
                          "only the first output can share an input's memory, and only that of an "
                          "input with the same axes, shape and dtype");
    output->layout = spec->inputs[k].layout;
    return !kv_tensor_has_layout(output) ||
           kv_invalid(error, "/alias", "an output in place has its input's layout, and no other");
}

static bool lay_out(const kv_spec *spec, int t, kv_error *error) {
    kv_tensor_spec *tensor = &spec->tensors[t];
    if (tensor->in_place ? !lay_out_in_place(spec, tensor, error)
                         : !(tensor->has_storage ? lay_out_tile : lay_out_strides)(tensor, error))
        return false;
    const char *pointer = tensor->has_storage   ? "/storage"
                          : tensor->has_strides ? "/strides"
                                                : "/offset";
    if (tensor->layout.storage > KV_MAX_ELEMENTS)
        return kv_invalid(error, pointer, "this layout spans more than the limit of 2^48 elements");
    return t < spec->input_count || !kv_layout_may_overlap(&tensor->layout) ||
           kv_invalid(error, "/strides",
                      "the output's elements overlap or interleave: each stride must step over "
                      "all that the smaller ones cover");
}

bool kv_layouts_validate(kv_spec *spec, kv_error *error) {
    for (int t = 0; t < kv_tensor_count(spec); t++)
        if (!lay_out(spec, t, error))
            return kv_error_within_tensor(spec, t, error);
    return true;
}
