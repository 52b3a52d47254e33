#include "daemon/judge/validate/validate.h"

#include "daemon/base/text.h"
#include "daemon/definition/shapes.h"
#include "daemon/judge/inputs/classes.h"
#include "daemon/judge/validate/parts.h"
#include "daemon/ops/catalogue/backward.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { DEFAULT_REPEAT = 2, DEFAULT_TIMEOUT_S = 30, MAX_TIMEOUT_S = 86400, MAX_PATTERN_BITS = 32 };

static int pattern_bits(const kv_spec *spec) {
    int bits = 0;
    for (int k = 0; k < spec->input_count; k++)
        bits += kv_pattern_bits(&spec->inputs[k]);
    return bits;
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
        snprintf(spec->backend, sizeof spec->backend, spec->op->is_custom ? "external" : "builtin");
    if (spec->repeat < 1 || spec->repeat > KV_MAX_REPEAT)
        return kv_invalid(error, "/repeat", "repeat must be from 1 to %d", KV_MAX_REPEAT);
    if (!(spec->timeout_s > 0 && spec->timeout_s <= MAX_TIMEOUT_S))
        return kv_invalid(error, "/timeout_s", "timeout_s must be above 0 and at most %d",
                          MAX_TIMEOUT_S);
    if (!(spec->min_coverage >= 0 && spec->min_coverage <= 1))
        return kv_invalid(error, "/min_coverage", "min_coverage must be from 0 to 1");
    if (spec->op->is_custom && !spec->op->steps && !kv_is_external(spec->backend))
        return kv_invalid(
            error, "/backend",
            "a custom op without a definition is judged from uploads, so its backend is external");
    return true;
}

static bool check_scalar(kv_spec *spec, kv_error *error) {
    if (!spec->has_scalar)
        return true;
    if (!spec->op->elementwise || spec->op->signature->inputs.count != 2)
        return kv_invalid(error, "/scalar", "scalar is for binary ops, and %s isn't one",
                          kv_spec_op_name(spec));
    if (!kv_number_fits(spec->scalar, spec->dtype))
        return kv_invalid(error, "/scalar", "the scalar %s is not a value of %s",
                          kv_number_format(spec->scalar, KV_FLOAT64).text,
                          kv_dtypes[spec->dtype].name);
    spec->scalar = kv_number_round(spec->scalar, spec->dtype);
    if (spec->input_count < 2)
        return true;
    const kv_tensor_spec *second = &spec->inputs[1];
    bool holds_scalar = second->value_count == 1 &&
                        kv_number_widened(second->values[0]) == kv_number_widened(spec->scalar) &&
                        kv_double_bits(second->values[0].real) == kv_double_bits(spec->scalar.real);
    if (second->fill && !holds_scalar)
        return kv_invalid(error, "/inputs/1", "with a scalar, inputs lists the first input only");
    return true;
}

/* Adds the outputs that the op always has. */
static bool check_counts(kv_spec *spec, kv_error *error) {
    const kv_signature *signature = spec->op->signature;
    int inputs = signature->inputs.count, outputs = signature->outputs.count;
    const char *field = spec->shape_count > inputs && inputs > 0 ? "shapes" : "inputs";
    if (spec->input_count > inputs) {
        kv_invalid(error, "", "%s takes %d input%s, but %s has %d", kv_spec_op_name(spec), inputs,
                   inputs == 1 ? "" : "s", field, spec->input_count);
        return kv_error_within(error, "/%s", field);
    }
    if (spec->output_count > outputs)
        return kv_invalid(error, "/outputs", "%s gives %d output%s, but outputs has %d",
                          kv_spec_op_name(spec), outputs, outputs == 1 ? "" : "s",
                          spec->output_count);
    bool has_all = spec->input_count == 0; /* a plan varies the optional inputs */
    kv_spec_resize(spec, spec->input_count,
                   spec->op->forward
                       ? kv_backward_outputs(spec->op, has_all ? inputs : spec->input_count)
                       : (int)kv_max(spec->output_count, signature->outputs.required));
    return true;
}

static bool check_inputs(kv_spec *spec, kv_error *error) {
    if (!kv_tensor_dtypes_validate(spec, error))
        return false;
    for (int k = 0; k < spec->input_count; k++)
        if (!kv_fill_validate(&spec->inputs[k], error))
            return kv_error_within_tensor(spec, k, error);
    return true;
}

static bool check_plan(kv_spec *spec, const kv_axes *axes, kv_error *error) {
    if (spec->op->is_custom && !spec->op->steps)
        return kv_invalid(error, "/shapes",
                          "a custom op has no probe plan, so it needs shapes or a definition");
    if (spec->plan == KV_SINGLE_CASE)
        spec->plan = KV_STANDARD_PLAN;
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        const kv_tensor_spec *tensor = &spec->tensors[t];
        if (!kv_tensor_has_layout(tensor) && !tensor->in_place && tensor->fill != KV_FILL_UPLOAD)
            continue;
        kv_invalid(error, "",
                   t < spec->input_count
                       ? "a layout or an upload needs shapes; a probe plan chooses its own inputs"
                       : "a layout needs shapes; a probe plan chooses its own");
        return kv_error_within_tensor(spec, t, error);
    }
    return check_inputs(spec, error) && (!spec->op->steps || kv_try_steps(spec, axes, error));
}

static void complete_inputs(kv_spec *spec) {
    kv_spec_resize(spec, (int)kv_max(spec->input_count, spec->op->signature->inputs.required),
                   spec->output_count);
    if (kv_op_takes_scalar(spec->op) && !spec->has_scalar && !spec->inputs[1].fill) {
        spec->has_scalar = spec->scalar_drawn = true;
        spec->scalar = kv_draw_scalar(spec);
    }
    if (spec->has_scalar)
        kv_fill_values(&spec->inputs[1], &spec->scalar, 1);
    for (int k = 0; k < spec->input_count; k++)
        if (!spec->inputs[k].fill)
            kv_fill_class(&spec->inputs[k], spec->input_class ? spec->input_class : KV_CLASS_MIXED);
}

/* A sweep is one case, with an element for each bit pattern. */
static bool check_exhaustive(kv_spec *spec, const kv_axes *axes, kv_extents *extents,
                             kv_error *error) {
    int bits = pattern_bits(spec);
    if (!spec->op->elementwise)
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
        kv_spec_add_shape(spec, all);
    if (!kv_shapes_validate(spec, axes, extents, error))
        return false;
    bool plain =
        kv_shape_equal(&spec->outputs->shape, &all) && !kv_tensor_has_layout(spec->outputs);
    for (int k = 0; k < kv_spec_operands(spec); k++)
        plain &=
            kv_shape_equal(&spec->inputs[k].shape, &all) && !kv_tensor_has_layout(&spec->inputs[k]);
    return plain || kv_invalid(error, "/shapes",
                               "an exhaustive sweep has the shape %s and no layout; omit shapes",
                               kv_shape_format(&all).text);
}

/* In a single case, `in_place` means over the first input that it can. */
static bool choose_alias(kv_spec *spec, kv_error *error) {
    kv_tensor_spec *output = spec->outputs;
    bool wanted = spec->offer.in_place;
    spec->offer.in_place = false;
    for (int k = 0; wanted && !output->in_place && k < kv_spec_operands(spec); k++) {
        output->in_place = kv_op_can_alias(spec->op, k) && spec->inputs[k].dtype == output->dtype &&
                           kv_shape_equal(&spec->inputs[k].shape, &output->shape);
        output->alias = k;
    }
    return !wanted || output->in_place ||
           kv_invalid(
               error, "/in_place",
               "this case can't work in place: no input has the output's shape, %s, and its dtype",
               kv_shape_format(&output->shape).text);
}

static bool check_case(kv_spec *spec, const kv_axes *axes, kv_error *error) {
    kv_extents extents;
    if (spec->plan != KV_SINGLE_CASE && spec->shape_count > 0)
        return kv_invalid(error, "/plan",
                          "a job with shapes is one case; omit shapes to run a plan");
    spec->plan = KV_SINGLE_CASE;
    complete_inputs(spec);
    if (!check_inputs(spec, error) ||
        !(kv_spec_is_exhaustive(spec) ? check_exhaustive : kv_shapes_validate)(spec, axes, &extents,
                                                                               error))
        return false;
    return choose_alias(spec, error) && kv_layouts_validate(spec, error) &&
           kv_case_is_offered(spec, axes, &extents, error);
}

bool kv_spec_validate(kv_spec *spec, kv_error *error) {
    if (!spec->op)
        return kv_invalid(error, "/op", "a job needs an op");
    kv_axes axes;
    kv_axes_of(&axes, spec->op);
    if (!check_counts(spec, error) || !kv_job_dtype_validate(spec, error) ||
        !check_params(spec, error) || !check_settings(spec, error) ||
        !kv_tolerance_validate(spec, error) || !check_scalar(spec, error) ||
        !kv_offer_validate(spec, &axes, error) || !kv_bench_validate(spec, error))
        return false;
    bool is_plan = spec->shape_count == 0 && !kv_spec_is_exhaustive(spec);
    return is_plan ? check_plan(spec, &axes, error) : check_case(spec, &axes, error);
}
