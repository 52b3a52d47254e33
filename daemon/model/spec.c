#include "daemon/model/spec.h"

#include "daemon/base/memory.h"
#include "kernels/tensor/bits.h"

#include <stdlib.h>
#include <string.h>

const char *const kv_class_names[KV_CLASS_END] = {"",        "typical", "wide",
                                                  "special", "mixed",   "exhaustive"};

const char *const kv_fill_names[KV_FILL_END] = {"",         "class",  "uniform", "normal",
                                                "integers", "values", "bits",    "upload"};

static void replace_fill(kv_tensor_spec *tensor, kv_fill fill) {
    free(tensor->values);
    tensor->values = NULL;
    tensor->value_count = 0;
    tensor->input_class = KV_CLASS_NONE;
    tensor->fill = fill;
}

void kv_spec_copy_settings(kv_spec *copy, const kv_spec *spec) {
    *copy = *spec;
    copy->tensors = copy->outputs = NULL;
    copy->input_count = copy->output_count = 0;
    kv_offer_copy(&copy->offer, &spec->offer);
    kv_retain(copy->op_owner);
}

void kv_spec_copy(kv_spec *copy, const kv_spec *spec) {
    kv_spec_copy_settings(copy, spec);
    kv_spec_resize(copy, spec->input_count, spec->output_count);
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        const kv_tensor_spec *tensor = &spec->tensors[t];
        copy->tensors[t] = *tensor;
        copy->tensors[t].values =
            kv_copy(tensor->values, (size_t)tensor->value_count, sizeof(kv_number));
    }
}

void kv_spec_resize(kv_spec *spec, int inputs, int outputs) {
    if (inputs == spec->input_count && outputs == spec->output_count)
        return;
    size_t count = (size_t)inputs + (size_t)outputs;
    kv_tensor_spec *tensors = count ? kv_allocate(count, sizeof *tensors) : NULL;
    for (int t = 0; t < kv_tensor_count(spec); t++) {
        int output = t - spec->input_count;
        if (tensors && (output < 0 ? t < inputs : output < outputs))
            tensors[output < 0 ? t : inputs + output] = spec->tensors[t];
        else
            free(spec->tensors[t].values);
    }
    free(spec->tensors);
    spec->tensors = tensors;
    spec->outputs = tensors ? tensors + inputs : NULL;
    spec->input_count = inputs;
    spec->output_count = outputs;
}

void kv_spec_free(kv_spec *spec) {
    kv_spec_resize(spec, 0, 0);
    kv_offer_free(&spec->offer);
    kv_release(spec->op_owner);
    spec->op_owner = NULL;
}

int64_t kv_spec_elements(const kv_spec *spec) {
    int64_t most = 0;
    for (int t = 0; t < kv_tensor_count(spec); t++)
        most = kv_max(most, kv_shape_elements(&spec->tensors[t].shape));
    return most;
}

bool kv_spec_is_exhaustive(const kv_spec *spec) {
    for (int k = 0; k < spec->input_count; k++)
        if (spec->inputs[k].input_class == KV_CLASS_EXHAUSTIVE)
            return true;
    return spec->input_class == KV_CLASS_EXHAUSTIVE;
}

bool kv_tensor_has_layout(const kv_tensor_spec *tensor) {
    return tensor->has_storage || tensor->has_strides || tensor->offset;
}

void kv_fill_class(kv_tensor_spec *tensor, kv_input_class input_class) {
    replace_fill(tensor, KV_FILL_CLASS);
    tensor->input_class = input_class;
}

void kv_fill_range(kv_tensor_spec *tensor, kv_fill fill, double first, double second) {
    replace_fill(tensor, fill);
    tensor->range[0] = kv_number_real(first);
    tensor->range[1] = kv_number_real(second);
}

void kv_fill_values(kv_tensor_spec *tensor, const kv_number *values, int64_t count) {
    kv_number *copy = kv_copy(values, (size_t)count, sizeof *values);
    replace_fill(tensor, KV_FILL_VALUES);
    tensor->values = copy;
    tensor->value_count = count;
}

void kv_fill_copy(kv_tensor_spec *tensor, const kv_tensor_spec *from, int64_t most_values) {
    kv_fill_values(tensor, from->values, kv_min(from->value_count, most_values));
    tensor->fill = from->fill;
    tensor->input_class = from->input_class;
    memcpy(tensor->range, from->range, sizeof tensor->range);
}

uint64_t kv_tensor_bytes(const kv_tensor_spec *tensor) {
    return (uint64_t)tensor->layout.storage * kv_dtypes[tensor->dtype].size;
}

kv_view kv_tensor_view(const kv_tensor_spec *tensor, void *storage) {
    return (kv_view){tensor->dtype, tensor->layout, storage};
}
