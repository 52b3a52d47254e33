/* A job's `definition`. */
#include "daemon/definition/source.h"
#include "daemon/definition/trace/syntax.h"
#include "daemon/ops/catalogue/backward.h"
#include "daemon/wire/parts.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INPUTS, PARAMS, STEPS, OUTPUTS, SCHEMA, PART_END };
static const char *const part_names[PART_END] = {"inputs", "params", "steps", "outputs", "$schema"};

enum {
    NAME,
    SHAPE,
    DTYPE,
    OUTPUT_FIELD_END,
    DOMAIN = OUTPUT_FIELD_END,
    RANGE,
    NORMAL,
    GRAD,
    FIELD_END
};
static const char *const field_names[FIELD_END] = {"name",  "shape",  "dtype", "domain",
                                                   "range", "normal", "grad"};

enum { SHAPE_SIZE = 400, TENSOR_NAME_SIZE = 64 };

static const char *keep(kv_definition *self, const char *text) {
    return kv_arena_text(&self->arena, text, strlen(text));
}

static bool read_word(const kv_field *field, char *text, size_t size) {
    if (!json_is_number(field->json))
        return kv_read_name(field, text, size);
    snprintf(text, size, "%.17g", json_number_value(field->json));
    return true;
}

/* Commas and brackets may stand between axes, and spaces around "*" and "/". One space is kept. */
static void append_axes(char *shape, const char *typed) {
    size_t used = strlen(shape);
    for (bool is_apart = true; *typed && used + 2 < SHAPE_SIZE; typed++) {
        bool separates = strchr(" \t,[]()", *typed);
        if (!separates && is_apart && used > 0 && !strchr("*/", *typed) &&
            !strchr("*/", shape[used - 1]))
            shape[used++] = ' ';
        if (!separates)
            shape[used++] = *typed;
        is_apart = separates;
    }
    shape[used] = '\0';
}

static bool read_shape(kv_definition *self, const kv_field *field, const char **kept) {
    char shape[SHAPE_SIZE] = "", word[SHAPE_SIZE];
    bool is_list = json_is_array(field->json);
    for (size_t i = 0; field->json && i < (is_list ? json_array_size(field->json) : 1); i++) {
        kv_field item = is_list ? kv_field_item(field, i) : *field;
        if (!item.json || !read_word(&item, word, sizeof word))
            return item.json ? false : kv_field_must_be(&item, "an axis");
        append_axes(shape, word);
    }
    *kept = field->json ? keep(self, shape) : NULL;
    return true;
}

static bool read_range(kv_definition *self, const kv_field *field, kv_tensor_info *info) {
    char text[SHAPE_SIZE];
    if (field->json && json_array_size(field->json) != 2)
        return kv_field_must_be(field,
                                "[low, high], each a number or an expression such as \"vocab\"");
    for (size_t end = 0; field->json && end < 2; end++) {
        kv_field item = kv_field_item(field, end);
        *text = '\0';
        if (!read_word(&item, text, sizeof text))
            return false;
        info->range[end] = keep(self, text);
    }
    return true;
}

static bool read_normal(const kv_field *field, kv_tensor_info *info) {
    for (size_t i = 0; i < 2 && json_array_size(field->json) == 2; i++) {
        kv_field item = kv_field_item(field, i);
        if (!kv_read_real(&item, &info->normal[i]))
            return false;
    }
    return !field->json || (info->normal[1] > 0 && isfinite(info->normal[0] + info->normal[1])) ||
           kv_field_must_be(field, "[mean, sd], both finite, with an sd above 0");
}

static bool is_number(const char *text, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end > text && !*end && isfinite(*number);
}

/* A range makes an index of an input that has an integer dtype, or no dtype and an axis for an end.
 */
static kv_domain implied_domain(const kv_tensor_info *info) {
    double number;
    if (info->fixed == KV_BOOL)
        return KV_MASK;
    if (!info->range[0])
        return KV_REAL;
    return (info->fixed ? !kv_dtypes[info->fixed].is_float : !is_number(info->range[1], &number))
               ? KV_INDEX
               : KV_REAL;
}

static bool read_input(kv_definition *self, const kv_field *at, kv_tensor_info *info) {
    static const kv_dtype_rule rules[KV_DOMAIN_END] = {KV_WIDENED, KV_WIDENED, KV_INDEX_DTYPE,
                                                       KV_BOOL_DTYPE};
    bool has_gradient = true;
    if (!kv_read_flag(&at[GRAD], &has_gradient) || !read_range(self, &at[RANGE], info) ||
        !read_normal(&at[NORMAL], info))
        return false;
    int domain = (int)implied_domain(info);
    if (!kv_read_choice(&at[DOMAIN], "domain", kv_domain_names, KV_DOMAIN_END, &domain))
        return false;
    info->domain = domain;
    info->is_constant = !has_gradient;
    info->dtype = info->fixed ? KV_FIXED_DTYPE : rules[domain];
    return info->shape ||
           kv_field_fail(&at[SHAPE],
                         "is missing: name its axes, as in \"rows d\", or write \"\" for a scalar");
}

/* An output may be its name alone. */
static bool read_tensor(kv_definition *self, const kv_field *field, bool is_input,
                        kv_tensor_info *info) {
    kv_field at[FIELD_END] = {*field};
    char name[TENSOR_NAME_SIZE] = "";
    if (!field->json)
        return kv_field_must_be(field, "an object with a name");
    if (((is_input || !json_is_string(field->json)) &&
         !kv_read_members(field, field_names, is_input ? FIELD_END : OUTPUT_FIELD_END, at)) ||
        !kv_read_name(&at[NAME], name, sizeof name) ||
        !read_shape(self, &at[SHAPE], &info->shape) || !kv_read_dtype(&at[DTYPE], &info->fixed))
        return false;
    info->name = keep(self, name);
    info->dtype = info->fixed ? KV_FIXED_DTYPE : KV_STEPS_DTYPE;
    return !is_input || read_input(self, at, info);
}

static bool check_list(const kv_field *list, size_t most, const char *items) {
    if (json_array_size(list->json) == 0)
        return kv_field_fail(list, "must be a list of at least one of its %s", items);
    return json_array_size(list->json) <= most ||
           kv_field_fail(list, "has more than the limit of %zu %s", most, items);
}

static bool read_tensors(kv_definition *self, const kv_field *list, bool is_input) {
    kv_tensor_infos *tensors = is_input ? &self->signature.inputs : &self->signature.outputs;
    if (!check_list(list, is_input ? KV_MAX_INPUTS : KV_MAX_OUTPUTS, "tensors"))
        return false;
    for (; (size_t)tensors->count < json_array_size(list->json); tensors->count++) {
        kv_field item = kv_field_item(list, (size_t)tensors->count);
        if (!read_tensor(self, &item, is_input,
                         &(is_input ? self->inputs : self->outputs)[tensors->count]))
            return false;
    }
    return true;
}

static bool read_params(kv_definition *self, const kv_field *field) {
    const char *key;
    json_t *value;
    if (field->json && !json_is_object(field->json))
        return kv_field_must_be(field, "an object of defaults, such as {\"eps\":1e-5}");
    if (json_object_size(field->json) > KV_MAX_PARAMS)
        return kv_field_fail(field, "has more than the limit of %d params", KV_MAX_PARAMS);
    json_object_foreach((json_t *)field->json, key, value) {
        kv_field member = kv_field_member(field, key);
        kv_param_info param = {keep(self, key),
                               .type = json_is_boolean(value) ? KV_PARAM_BOOLEAN : KV_PARAM_REAL,
                               .default_value = json_is_true(value)};
        if (!kv_is_name(key) || strlen(key) >= TENSOR_NAME_SIZE ||
            kv_op_param_index(&self->op, key) >= 0)
            return kv_field_fail(&member, "needs a short name of letters, digits and underscores, "
                                          "unlike the others in any letter case");
        if (param.type == KV_PARAM_REAL && !kv_read_real(&member, &param.default_value))
            return false;
        if (!member.json)
            return kv_field_must_be(&member, "a number, true or false");
        self->op.params[kv_op_param_count(&self->op)] = param;
    }
    return true;
}

static bool read_steps(kv_definition *self, const kv_field *list) {
    if (!check_list(list, KV_MAX_STEPS, "steps"))
        return false;
    const char **steps =
        kv_arena_allocate(&self->arena, json_array_size(list->json) + 1, sizeof *steps);
    size_t bytes = 0;
    for (size_t i = 0; i < json_array_size(list->json); i++) {
        kv_field item = kv_field_item(list, i);
        const char *text = "";
        if (!kv_read_text(&item, KV_STEP_SIZE, &text))
            return false;
        if ((bytes += strlen(text)) > KV_DEFINITION_BYTES)
            return kv_field_fail(list, "has more than the limit of %d bytes of text",
                                 KV_DEFINITION_BYTES);
        steps[i] = keep(self, text);
    }
    self->op.steps = steps;
    return true;
}

bool kv_read_definition(const kv_field *field, kv_spec *spec) {
    kv_field at[PART_END];
    if (!field->json)
        return true;
    if (!spec->op->is_custom)
        return kv_field_fail(field, "needs an op of its own name, such as \"custom:my_%s\"",
                             spec->op->name);
    kv_definition *self = kv_definition_new();
    spec->op_owner = &self->counted;
    if (!kv_read_members(field, part_names, PART_END, at) ||
        !read_tensors(self, &at[INPUTS], true) || !read_params(self, &at[PARAMS]) ||
        !read_steps(self, &at[STEPS]) || !read_tensors(self, &at[OUTPUTS], false))
        return false;
    if (!kv_definition_complete(self, field->error))
        return kv_field_within(field->parent);
    spec->op = &self->op;
    return true;
}

bool kv_read_backward(const kv_field *field, kv_spec *spec) {
    bool is_wanted = false;
    if (!kv_read_flag(field, &is_wanted))
        return false;
    if (!is_wanted || spec->op->forward)
        return true;
    if (!spec->op_owner) {
        const kv_op *backward = kv_op_backward(spec->op);
        spec->op = backward ? backward : spec->op;
        return backward ||
               kv_field_fail(field,
                             "needs an op that has a gradient, or a definition, and %s has neither",
                             kv_spec_op_name(spec));
    }
    const kv_op *backward =
        kv_backward_new(&((kv_definition *)spec->op_owner)->arena, spec->op, field->error);
    if (!backward)
        return kv_field_within(field->parent);
    size_t length = strlen(spec->custom_name), suffix = strlen(KV_BACKWARD_SUFFIX);
    if (length < suffix || strcmp(spec->custom_name + length - suffix, KV_BACKWARD_SUFFIX) != 0) {
        if (length + suffix >= sizeof spec->custom_name)
            return kv_field_fail(
                field, "needs a shorter name for the op, which gains \"" KV_BACKWARD_SUFFIX "\"");
        memcpy(spec->custom_name + length, KV_BACKWARD_SUFFIX, suffix + 1);
    }
    spec->op = backward;
    return true;
}

static void write_range(kv_writer *out, const kv_tensor_info *info) {
    kv_begin_list(out, field_names[RANGE]);
    for (int end = 0; end < 2; end++) {
        double number;
        if (is_number(info->range[end], &number))
            kv_write_real(out, NULL, number);
        else
            kv_write_text(out, NULL, info->range[end]);
    }
    kv_end_list(out);
}

static void write_tensors(kv_writer *out, const char *key, const kv_tensor_infos *tensors) {
    kv_begin_list(out, key);
    for (const kv_tensor_info *info = tensors->at; info < tensors->at + tensors->count; info++) {
        kv_begin_object(out, NULL);
        kv_write_text(out, field_names[NAME], info->name);
        if (info->shape)
            kv_write_text(out, field_names[SHAPE], info->shape);
        if (info->fixed)
            kv_write_text(out, field_names[DTYPE], kv_dtypes[info->fixed].name);
        if (info->domain || info->range[0])
            kv_write_text(out, field_names[DOMAIN], kv_domain_names[info->domain]);
        if (info->is_constant)
            kv_write_flag(out, field_names[GRAD], false);
        if (info->range[0])
            write_range(out, info);
        if (info->normal[1] > 0)
            kv_write_numbers(
                out, field_names[NORMAL],
                (kv_number[]){kv_number_real(info->normal[0]), kv_number_real(info->normal[1])}, 2);
        kv_end_object(out);
    }
    kv_end_list(out);
}

void kv_write_definition(kv_writer *out, const char *key, const kv_op *op) {
    kv_begin_object(out, key);
    write_tensors(out, part_names[INPUTS], &op->signature->inputs);
    size_t place = kv_begin_object(out, part_names[PARAMS]);
    for (const kv_param_info *param = op->params; param < op->params + kv_op_param_count(op);
         param++)
        kv_write_param(out, param->name, param, kv_number_real(param->default_value));
    kv_end_or_omit_object(out, place);
    kv_begin_list(out, part_names[STEPS]);
    for (const char *const *step = op->steps; *step; step++)
        kv_write_text(out, NULL, *step);
    kv_end_list(out);
    write_tensors(out, part_names[OUTPUTS], &op->signature->outputs);
    kv_end_object(out);
}
