/* Tensor objects: fills and layouts. */
#include "daemon/wire/parts.h"

#include "daemon/base/memory.h"

/* The fills come first, numbered as kv_fill is. */
enum { DTYPE = KV_FILL_END, STORAGE, STRIDES, OFFSET, PADDING, ALIAS, FIELD_END };

static const char *const padding_names[] = {"zero", "ignore"};

bool kv_read_dtype(const kv_field *field, kv_dtype *dtype) {
    char name[KV_NAME_SIZE];
    if (!field->json)
        return true;
    if (!kv_read_name(field, name, sizeof name))
        return false;
    *dtype = kv_dtype_find(name);
    if (*dtype)
        return true;
    kv_suggestion suggestion = {.typed = name};
    for (kv_dtype known = KV_FLOAT64; known < KV_DTYPE_END; known++)
        kv_suggestion_offer(&suggestion, kv_dtypes[known].name);
    return kv_field_unknown(field, "dtype", &suggestion);
}

static bool read_class(const kv_field *field, kv_input_class *input_class) {
    int choice = KV_CLASS_NONE;
    bool known = kv_read_choice(field, "input class", kv_class_names, KV_CLASS_END, &choice);
    *input_class = choice;
    return known;
}

static bool read_numbers(const kv_field *list, kv_number *numbers) {
    for (size_t i = 0; i < json_array_size(list->json); i++) {
        kv_field item = kv_field_item(list, i);
        if (!kv_read_number(&item, &numbers[i]))
            return false;
    }
    return true;
}

static bool read_values(const kv_field *field, kv_tensor_spec *tensor) {
    bool is_list = json_is_array(field->json);
    size_t count = is_list ? json_array_size(field->json) : 1;
    if (count == 0)
        return kv_field_fail(field, "is empty: give at least one value");
    if (json_is_array(json_array_get(field->json, 0)))
        return kv_field_must_be(field, "one flat list, in row-major order");
    tensor->values = kv_allocate(count, sizeof *tensor->values);
    tensor->value_count = (int64_t)count;
    return is_list ? read_numbers(field, tensor->values) : kv_read_number(field, tensor->values);
}

static bool read_fill(const kv_field *field, kv_fill fill, kv_tensor_spec *tensor) {
    bool wanted = field->json != NULL;
    if (fill == KV_FILL_UPLOAD && !kv_read_flag(field, &wanted))
        return false;
    if (!wanted)
        return true;
    if (tensor->fill)
        return kv_field_fail(field, "is a second fill beside \"%s\": a tensor has at most one",
                             kv_fill_names[tensor->fill]);
    tensor->fill = fill;
    if (fill == KV_FILL_UPLOAD)
        return true;
    if (fill == KV_FILL_CLASS)
        return read_class(field, &tensor->input_class);
    if (fill == KV_FILL_VALUES || fill == KV_FILL_BITS)
        return read_values(field, tensor);
    if (json_array_size(field->json) != 2)
        return kv_field_must_be(field, fill == KV_FILL_NORMAL ? "[mean, sd]" : "[low, high]");
    return read_numbers(field, tensor->range);
}

static bool read_layout(const kv_field *fields, kv_tensor_spec *tensor) {
    int padding = 0;
    int64_t alias = 0;
    tensor->has_storage = fields[STORAGE].json;
    tensor->has_strides = fields[STRIDES].json;
    bool read = kv_read_shape(&fields[STORAGE], &tensor->storage) &&
                kv_read_shape(&fields[STRIDES], &tensor->strides) &&
                kv_read_integer(&fields[OFFSET], 0, INT64_MAX, &tensor->offset) &&
                kv_read_choice(&fields[PADDING], "padding rule", padding_names, 2, &padding) &&
                kv_read_integer(&fields[ALIAS], 0, KV_MAX_INPUTS - 1, &alias);
    tensor->in_place = fields[ALIAS].json;
    tensor->alias = (int)alias;
    tensor->ignore_padding = padding;
    return read;
}

static bool read_tensor(const kv_field *field, bool is_output, kv_tensor_spec *tensor) {
    const char *names[FIELD_END] = {[DTYPE] = "dtype", "storage", "strides",
                                    "offset",          "padding", "alias"};
    for (kv_fill fill = KV_FILL_NONE; fill < KV_FILL_END; fill++)
        names[fill] = kv_fill_names[fill];
    kv_field fields[FIELD_END];
    if (!kv_read_members(field, names, FIELD_END, fields))
        return false;
    for (int i = PADDING; !is_output && i <= ALIAS; i++)
        if (fields[i].json)
            return kv_field_fail(&fields[i], "applies to the output only");
    for (kv_fill fill = KV_FILL_CLASS; fill < KV_FILL_END; fill++) {
        if (is_output && fields[fill].json)
            return kv_field_fail(&fields[fill],
                                 "is a fill: the output has a dtype and layout only");
        if (!read_fill(&fields[fill], fill, tensor))
            return false;
    }
    return kv_read_dtype(&fields[DTYPE], &tensor->dtype) && read_layout(fields, tensor);
}

bool kv_read_outputs(const kv_field *first, const kv_field *all, kv_spec *spec) {
    size_t count = all->json ? json_array_size(all->json) : 1;
    if (first->json && all->json)
        return kv_field_fail(first, "can't stand beside outputs: give one of them");
    if (count == 0 || count > KV_MAX_OUTPUTS)
        return kv_field_must_be(all, "a list with one tensor object per output");
    kv_spec_resize(spec, spec->input_count, (int)count);
    for (size_t j = 0; j < count; j++) {
        kv_field output = all->json ? kv_field_item(all, j) : *first;
        if (output.json && !read_tensor(&output, true, &spec->outputs[j]))
            return false;
    }
    return true;
}

static bool read_input(const kv_field *field, kv_tensor_spec *input) {
    if (json_is_string(field->json))
        return read_fill(field, KV_FILL_CLASS, input);
    if (!json_is_object(field->json))
        return kv_field_must_be(field, "a tensor object, such as {\"values\":[1,2]}");
    return read_tensor(field, false, input);
}

bool kv_read_inputs(const kv_field *field, kv_spec *spec) {
    if (!field->json || json_is_string(field->json))
        return read_class(field, &spec->input_class);
    if (!json_is_array(field->json))
        return kv_field_must_be(field, "a class, or a list with one tensor object per input");
    if (json_array_size(field->json) > KV_MAX_INPUTS)
        return kv_field_fail(field, "lists %zu tensors, and no op takes more than %d",
                             json_array_size(field->json), KV_MAX_INPUTS);
    int listed = (int)json_array_size(field->json);
    kv_spec_resize(spec, listed > spec->input_count ? listed : spec->input_count,
                   spec->output_count);
    for (int k = 0; k < listed; k++) {
        kv_field input = kv_field_item(field, (size_t)k);
        if (!read_input(&input, &spec->inputs[k]))
            return false;
    }
    return true;
}

static void write_fill(kv_writer *out, const kv_tensor_spec *tensor) {
    const char *key = kv_fill_names[tensor->fill];
    if (tensor->fill == KV_FILL_CLASS)
        kv_write_text(out, key, kv_class_names[tensor->input_class]);
    else if (tensor->values)
        kv_write_numbers(out, key, tensor->values, tensor->value_count);
    else if (tensor->fill == KV_FILL_UPLOAD)
        kv_write_flag(out, key, true);
    else if (tensor->fill)
        kv_write_numbers(out, key, tensor->range, 2);
}

void kv_write_tensor_members(kv_writer *out, const kv_spec *spec, int t) {
    const kv_tensor_spec *tensor = &spec->tensors[t];
    write_fill(out, tensor);
    if (tensor->dtype && (tensor->dtype != spec->dtype || kv_dtype_is_chosen(spec, t)))
        kv_write_text(out, "dtype", kv_dtypes[tensor->dtype].name);
    if (tensor->has_storage)
        kv_write_shape(out, "storage", &tensor->storage);
    if (tensor->has_strides)
        kv_write_shape(out, "strides", &tensor->strides);
    if (tensor->offset)
        kv_write_integer(out, "offset", tensor->offset);
    if (tensor->in_place)
        kv_write_integer(out, "alias", tensor->alias);
    if (tensor->ignore_padding)
        kv_write_text(out, "padding", padding_names[1]);
}
