/* Fills, layouts and shapes. */
#include "daemon/judge/validate.h"

#include "daemon/ops/elementwise/elementwise.h"

#include <inttypes.h>
#include <math.h>

static bool check_values(const kv_tensor_spec *tensor, kv_error *error) {
    if (tensor->value_count == 0)
        return kv_invalid(error, "/values", "values needs at least one value");
    for (int64_t i = 0; i < tensor->value_count; i++)
        if (!kv_number_fits(tensor->values[i], tensor->dtype)) {
            kv_invalid(error, "", "%s is not a value of %s",
                       kv_number_format(tensor->values[i], KV_FLOAT64).text,
                       kv_dtypes[tensor->dtype].name);
            return kv_error_within(error, "/values/%" PRId64, i);
        }
    return true;
}

static bool check_range(const kv_tensor_spec *tensor, kv_error *error) {
    const kv_dtype_traits *traits = &kv_dtypes[tensor->dtype];
    const char *name = kv_fill_names[tensor->fill];
    const kv_number *range = tensor->range;
    kv_dtype whole = tensor->dtype == KV_UINT64 && range[0].integer >= 0 ? KV_UINT64 : KV_INT64;
    for (int end = 0; end < 2; end++) {
        kv_number_text text = kv_number_format(range[end], KV_FLOAT64);
        if (!isfinite(range[end].real))
            return kv_invalid(error, "", "%s needs finite numbers, not %s", name, text.text);
        if (tensor->fill == KV_FILL_NORMAL)
            continue;
        if (tensor->fill == KV_FILL_INTEGERS && !kv_number_fits(range[end], whole))
            return kv_invalid(error, "", "integers needs whole numbers, not %s", text.text);
        if (!kv_number_fits(range[end], tensor->dtype) ||
            !isfinite(kv_number_round(range[end], tensor->dtype).real))
            return kv_invalid(error, "", "%s reaches %s, which is not a value of %s", name,
                              text.text, traits->name);
    }
    if (tensor->fill == KV_FILL_NORMAL)
        return range[1].real >= 0 ||
               kv_invalid(error, "", "normal's standard deviation is negative");
    if (kv_number_is_below(range[1], range[0]))
        return kv_invalid(error, "", "%s's low end is above its high end", name);
    return true;
}

bool kv_fill_validate(kv_tensor_spec *tensor, kv_error *error) {
    switch (tensor->fill) {
    case KV_FILL_VALUES:
        return check_values(tensor, error);
    case KV_FILL_UNIFORM:
    case KV_FILL_NORMAL:
    case KV_FILL_INTEGERS:
        return check_range(tensor, error) ||
               kv_error_within(error, "/%s", kv_fill_names[tensor->fill]);
    default:
        return true;
    }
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

bool kv_layout_validate(kv_tensor_spec *tensor, kv_error *error) {
    if (!(tensor->has_storage ? lay_out_tile : lay_out_strides)(tensor, error))
        return false;
    const char *pointer = tensor->has_storage   ? "/storage"
                          : tensor->has_strides ? "/strides"
                                                : "/offset";
    if (tensor->layout.storage > KV_MAX_ELEMENTS)
        return kv_invalid(error, pointer, "this layout spans more than the limit of 2^48 elements");
    return true;
}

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

static bool share_shape(kv_spec *spec, kv_error *error) {
    int tensors = kv_spec_tensor_inputs(spec);
    const kv_row_op *rows = spec->op->rows;
    kv_shape given = spec->inputs[0].shape;
    if (spec->shape_count == 1)
        for (int k = 1; k < tensors; k++)
            spec->inputs[k].shape =
                rows && rows->shared_shape ? rows->shared_shape(&given, k) : given;
    else if (spec->shape_count < tensors || spec->shape_count > spec->input_count)
        return kv_invalid(error, "/shapes", "%s takes %d input%s, but shapes has %d",
                          spec->op->name, spec->input_count, spec->input_count == 1 ? "" : "s",
                          spec->shape_count);
    if (spec->has_scalar && spec->shape_count == 2 && spec->inputs[1].shape.rank != 0)
        return kv_invalid(error, "/shapes/1", "the second input is a scalar, so its shape is []");
    spec->shape_count = spec->input_count;
    return true;
}

static bool broadcast_inputs(kv_spec *spec, kv_error *error) {
    kv_shape *shape = &spec->output.shape;
    *shape = spec->inputs[0].shape;
    for (int k = 1; k < spec->input_count; k++)
        if (!kv_shape_broadcast(shape, &spec->inputs[k].shape, shape))
            return kv_invalid(error, "/shapes", "the shapes %s and %s don't broadcast together",
                              kv_shape_format(shape).text,
                              kv_shape_format(&spec->inputs[k].shape).text);
    if (spec->op->elementwise->second_is_scalar && spec->inputs[1].shape.rank != 0)
        return kv_invalid(error, "/shapes/1", "%s's second input has the shape []", spec->op->name);
    return true;
}

bool kv_shapes_validate(kv_spec *spec, kv_error *error) {
    for (int k = 0; k < spec->shape_count; k++)
        if (!check_shape(&spec->inputs[k].shape, error))
            return false;
    if (spec->op->input_count == 0) {
        spec->output.shape = spec->inputs[0].shape;
        return spec->shape_count == 1 ||
               kv_invalid(error, "/shapes", "%s has no inputs, so shapes holds only its output's",
                          kv_spec_op_name(spec));
    }
    if (!share_shape(spec, error))
        return false;
    bool shaped = spec->op->rows ? spec->op->rows->output_shape(spec, &spec->output.shape, error)
                                 : broadcast_inputs(spec, error);
    return shaped && check_shape(&spec->output.shape, error);
}
