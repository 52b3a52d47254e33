/* Checks a spec and fills in its defaults. */
#include "daemon/judge/validate.h"

#include "daemon/base/text.h"
#include "daemon/judge/inputs/classes.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { DEFAULT_REPEAT = 2, DEFAULT_TIMEOUT_S = 30, MAX_TIMEOUT_S = 86400, MAX_PATTERN_BITS = 32 };

int kv_spec_tensor_inputs(const kv_spec *spec) {
    return spec->input_count - spec->has_scalar;
}

bool kv_spec_is_exhaustive(const kv_spec *spec) {
    for (int k = 0; k < spec->input_count; k++)
        if (spec->inputs[k].input_class == KV_CLASS_EXHAUSTIVE)
            return true;
    return spec->input_class == KV_CLASS_EXHAUSTIVE;
}

int kv_spec_pattern_bits(const kv_spec *spec) {
    int bits = 0;
    for (int k = 0; k < spec->input_count; k++)
        bits += kv_pattern_bits(&spec->inputs[k]);
    return bits;
}

static bool check_dtype(kv_spec *spec, kv_error *error) {
    if (!spec->dtype)
        spec->dtype =
            spec->inputs[spec->op->elementwise && spec->op->elementwise->first_is_bool].dtype;
    if (!spec->dtype && spec->op->input_count == 0)
        spec->dtype = spec->output.dtype;
    if (!spec->dtype)
        spec->dtype = kv_op_default_dtype(spec->op);
    if (spec->op->dtypes & 1U << spec->dtype)
        return true;
    char offered[200] = "";
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        if (spec->op->dtypes & 1U << dtype)
            kv_text_append(offered, sizeof offered, "%s%s", *offered ? ", " : "",
                           kv_dtypes[dtype].name);
    return kv_invalid(error, "/dtype", "%s doesn't take the dtype %s; it takes %s", spec->op->name,
                      kv_dtypes[spec->dtype].name, offered);
}

static bool check_param(const kv_param_info *info, kv_number *value, kv_error *error) {
    if (isnan(value->real))
        return kv_invalid(error, "", "%s can't be NaN", info->name);
    if (info->type == KV_PARAM_REAL)
        return true;
    kv_dtype whole = value->excess ? KV_UINT64 : KV_INT64;
    if (!kv_number_fits(*value, info->type == KV_PARAM_BOOLEAN ? KV_BOOL : whole))
        return kv_invalid(error, "", "%s must be %s", info->name,
                          info->type == KV_PARAM_BOOLEAN ? "true or false" : "a whole number");
    *value = kv_number_round(*value, whole);
    return true;
}

static bool check_params(kv_spec *spec, kv_error *error) {
    for (int i = 0; i < kv_op_param_count(spec->op); i++) {
        const kv_param_info *info = &spec->op->params[i];
        if (!spec->param_given[i])
            spec->params[i] = kv_number_real(info->default_value);
        if (!check_param(info, &spec->params[i], error))
            return kv_error_within(error, "/params/%s", info->name);
    }
    return !spec->op->check_params || spec->op->check_params(spec->params, spec->dtype, error);
}

static bool check_settings(kv_spec *spec, kv_error *error) {
    if (!spec->generator)
        spec->generator = KV_NEWEST_GENERATOR;
    if (!spec->repeat)
        spec->repeat = kv_spec_is_exhaustive(spec) ? 1 : DEFAULT_REPEAT;
    if (spec->timeout_s == 0)
        spec->timeout_s = DEFAULT_TIMEOUT_S;
    if (!spec->backend[0])
        snprintf(spec->backend, sizeof spec->backend,
                 spec->op->kind == KV_CUSTOM ? "external" : "builtin");
    if (spec->repeat < 1 || spec->repeat > KV_MAX_REPEAT)
        return kv_invalid(error, "/repeat", "repeat must be from 1 to %d", KV_MAX_REPEAT);
    if (!(spec->timeout_s > 0 && spec->timeout_s <= MAX_TIMEOUT_S))
        return kv_invalid(error, "/timeout_s", "timeout_s must be above 0 and at most %d",
                          MAX_TIMEOUT_S);
    if (spec->op->kind == KV_CUSTOM && !kv_is_external(spec->backend))
        return kv_invalid(error, "/backend",
                          "a custom op is judged from uploads, so its backend is external");
    return true;
}

static bool check_scalar(kv_spec *spec, kv_error *error) {
    if (!spec->has_scalar)
        return true;
    if (spec->op->kind != KV_ELEMENTWISE || spec->op->input_count != 2)
        return kv_invalid(error, "/scalar", "scalar is for binary ops, and %s isn't one",
                          kv_spec_op_name(spec));
    if (!kv_number_fits(spec->scalar, spec->dtype))
        return kv_invalid(error, "/scalar", "the scalar %s is not a value of %s",
                          kv_number_format(spec->scalar, KV_FLOAT64).text,
                          kv_dtypes[spec->dtype].name);
    const kv_tensor_spec *second = &spec->inputs[1];
    spec->scalar = kv_number_round(spec->scalar, spec->dtype);
    bool holds_scalar = second->value_count == 1 &&
                        kv_number_widened(second->values[0]) == kv_number_widened(spec->scalar) &&
                        kv_double_bits(second->values[0].real) == kv_double_bits(spec->scalar.real);
    if (second->fill && !holds_scalar)
        return kv_invalid(error, "/inputs/1", "with a scalar, inputs lists the first input only");
    return true;
}

static bool check_input_count(const kv_spec *spec, kv_error *error) {
    int most = spec->op->input_count + spec->op->optional_inputs;
    if (spec->input_count > most)
        return kv_invalid(error, "/inputs", "%s takes %d input%s, but inputs has %d",
                          kv_spec_op_name(spec), most, most == 1 ? "" : "s", spec->input_count);
    if (spec->output.fill)
        return kv_invalid(error, "/output", "the output has a dtype and a layout, but no fill");
    return true;
}

static bool check_input(const kv_spec *spec, int k, kv_tensor_spec *input, kv_error *error) {
    bool is_condition = k == 0 && spec->op->elementwise && spec->op->elementwise->first_is_bool;
    kv_dtype dtype = is_condition ? KV_BOOL : spec->dtype;
    if (input->dtype && input->dtype != dtype)
        return kv_invalid(
            error, "/dtype",
            "input %d of this %s job is %s, not %s; inputs of mixed dtypes aren't promoted", k,
            spec->op->name, kv_dtypes[dtype].name, kv_dtypes[input->dtype].name);
    input->dtype = dtype;
    return kv_fill_validate(input, error);
}

static bool check_output_dtype(kv_spec *spec, kv_error *error) {
    kv_dtype usual = kv_op_output_dtype(spec->op, spec->dtype);
    if (spec->output.dtype && spec->output.dtype != usual && spec->op->gives != KV_GIVES_CHOSEN)
        return kv_invalid(error, "/output/dtype", "%s of %s gives %s, not %s",
                          kv_spec_op_name(spec), kv_dtypes[spec->dtype].name, kv_dtypes[usual].name,
                          kv_dtypes[spec->output.dtype].name);
    return true;
}

static bool has_layout(const kv_tensor_spec *tensor) {
    return tensor->has_storage || tensor->has_strides || tensor->offset;
}

static bool check_plan(kv_spec *spec, kv_error *error) {
    if (spec->op->kind == KV_CUSTOM)
        return kv_invalid(error, "/shapes", "a custom op has no probe plan, so it needs shapes");
    if (spec->plan == KV_SINGLE_CASE)
        spec->plan = KV_STANDARD_PLAN;
    if (has_layout(&spec->output))
        return kv_invalid(error, "/output", "a layout needs shapes; a probe plan chooses its own");
    for (int k = 0; k < spec->input_count; k++) {
        kv_tensor_spec *input = &spec->inputs[k];
        bool valid = check_input(spec, k, input, error);
        if (valid && (has_layout(input) || input->fill == KV_FILL_UPLOAD))
            valid = kv_invalid(
                error, "",
                "a layout or an upload needs shapes; a probe plan chooses its own inputs");
        if (!valid)
            return kv_error_within(error, "/inputs/%d", k);
    }
    return true;
}

static void complete_inputs(kv_spec *spec) {
    const kv_op *op = spec->op;
    if (op->elementwise && op->elementwise->second_is_scalar && !spec->has_scalar &&
        !spec->inputs[1].fill) {
        spec->has_scalar = spec->scalar_drawn = true;
        spec->scalar = kv_draw_scalar(spec);
    }
    int listed = (int)kv_max(spec->input_count, spec->shape_count);
    spec->input_count =
        (int)kv_min(kv_max(listed, op->input_count), op->input_count + op->optional_inputs);
    if (spec->has_scalar)
        kv_fill_values(&spec->inputs[1], &spec->scalar, 1);
    for (int k = 0; k < spec->input_count; k++)
        if (!spec->inputs[k].fill)
            kv_fill_class(&spec->inputs[k], spec->input_class ? spec->input_class : KV_CLASS_MIXED);
}

/* A sweep is one case, with an element for each bit pattern. */
static bool check_exhaustive(kv_spec *spec, kv_error *error) {
    int bits = kv_spec_pattern_bits(spec);
    if (spec->op->kind != KV_ELEMENTWISE)
        return kv_invalid(error, "/inputs",
                          "exhaustive inputs are for elementwise ops, and %s isn't one",
                          kv_spec_op_name(spec));
    if (bits > MAX_PATTERN_BITS)
        return kv_invalid(error, "/inputs",
                          "exhaustive inputs are limited to 2^32 cases, and %s on %s has 2^%d",
                          spec->op->name, kv_dtypes[spec->dtype].name, bits);
    for (int k = 0; k < spec->input_count; k++)
        if (spec->inputs[k].fill == KV_FILL_UPLOAD ||
            (spec->inputs[k].fill == KV_FILL_CLASS && !kv_pattern_bits(&spec->inputs[k])))
            return kv_invalid(
                error, "/inputs",
                "beside an exhaustive input, the others are exhaustive too, a range or values");
    kv_shape all = {1, {INT64_C(1) << bits}};
    if (spec->shape_count == 0)
        spec->inputs[spec->shape_count++].shape = all;
    spec->plan = KV_SINGLE_CASE;
    if (!kv_shapes_validate(spec, error))
        return false;
    bool plain = kv_shape_equal(&spec->output.shape, &all) && !has_layout(&spec->output);
    for (int k = 0; k < kv_spec_tensor_inputs(spec); k++)
        plain &= kv_shape_equal(&spec->inputs[k].shape, &all) && !has_layout(&spec->inputs[k]);
    return plain || kv_invalid(error, "/shapes",
                               "an exhaustive sweep has the shape %s and no layout; omit shapes",
                               kv_shape_format(&all).text);
}

static bool check_layouts(kv_spec *spec, kv_error *error) {
    for (int k = 0; k < spec->input_count; k++)
        if (!kv_layout_validate(&spec->inputs[k], error))
            return kv_error_within(error, "/inputs/%d", k);
    if (!kv_layout_validate(&spec->output, error))
        return kv_error_within(error, "/output");
    if (kv_layout_may_overlap(&spec->output.layout))
        return kv_invalid(error, "/output/strides",
                          "the output's elements overlap or interleave: each stride must step over "
                          "all that the smaller ones cover");
    return true;
}

static bool check_case(kv_spec *spec, kv_error *error) {
    if (spec->plan != KV_SINGLE_CASE && spec->shape_count > 0)
        return kv_invalid(error, "/plan",
                          "a job with shapes is one case; omit shapes to run a plan");
    complete_inputs(spec);
    if (!spec->output.dtype)
        spec->output.dtype = kv_op_output_dtype(spec->op, spec->dtype);
    for (int k = 0; k < spec->input_count; k++)
        if (!check_input(spec, k, &spec->inputs[k], error))
            return kv_error_within(error, "/inputs/%d", k);
    bool shaped = kv_spec_is_exhaustive(spec) ? check_exhaustive(spec, error)
                                              : kv_shapes_validate(spec, error);
    return shaped && check_layouts(spec, error);
}

bool kv_spec_validate(kv_spec *spec, kv_error *error) {
    if (!spec->op)
        return kv_invalid(error, "/op", "a job needs an op");
    if (!check_dtype(spec, error) || !check_params(spec, error) || !check_settings(spec, error) ||
        !kv_tolerance_validate(spec, error) || !check_input_count(spec, error) ||
        !check_scalar(spec, error) || !check_output_dtype(spec, error))
        return false;
    bool is_plan = spec->shape_count == 0 && !kv_spec_is_exhaustive(spec);
    return is_plan ? check_plan(spec, error) : check_case(spec, error);
}
