#include "daemon/model/spec.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

const char *const kv_class_names[KV_CLASS_END] = {"",        "typical", "wide",
                                                  "special", "mixed",   "exhaustive"};

const char *const kv_fill_names[KV_FILL_END] = {"",         "class",  "uniform", "normal",
                                                "integers", "values", "upload"};

static kv_number *copy_values(const kv_number *values, int64_t count) {
    if (!values)
        return NULL;
    return memcpy(kv_allocate((size_t)count, sizeof *values), values,
                  (size_t)count * sizeof *values);
}

void kv_spec_copy(kv_spec *copy, const kv_spec *spec) {
    *copy = *spec;
    for (int k = 0; k < KV_MAX_INPUTS; k++)
        copy->inputs[k].values = copy_values(spec->inputs[k].values, spec->inputs[k].value_count);
    copy->output.values = copy_values(spec->output.values, spec->output.value_count);
}

static void replace_fill(kv_tensor_spec *tensor, kv_fill fill) {
    free(tensor->values);
    tensor->values = NULL;
    tensor->value_count = 0;
    tensor->input_class = KV_CLASS_NONE;
    tensor->fill = fill;
}

void kv_spec_free(kv_spec *spec) {
    for (int k = 0; k < KV_MAX_INPUTS; k++)
        replace_fill(&spec->inputs[k], KV_FILL_NONE);
    replace_fill(&spec->output, KV_FILL_NONE);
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
    kv_number *copy = copy_values(values, count);
    replace_fill(tensor, KV_FILL_VALUES);
    tensor->values = copy;
    tensor->value_count = count;
}

uint64_t kv_tensor_bytes(const kv_tensor_spec *tensor) {
    return (uint64_t)tensor->layout.storage * kv_dtypes[tensor->dtype].size;
}

kv_view kv_tensor_view(const kv_tensor_spec *tensor, void *storage) {
    return (kv_view){tensor->dtype, tensor->layout, storage};
}
