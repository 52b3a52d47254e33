#include "tests/unit/judge/cases.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/judge/inputs/generate.h"
#include "daemon/judge/validate/validate.h"
#include "daemon/ops/limits.h"
#include "tests/unit/serial_executor.h"

#include <stdlib.h>

kv_spec vector_spec(const kv_op *op, kv_dtype dtype, kv_input_class input_class, int64_t length) {
    kv_spec spec = {.op = op, .dtype = dtype, .input_class = input_class, .seed = 20261225};
    kv_spec_resize(&spec, op->signature->inputs.required, 1);
    if (input_class != KV_CLASS_EXHAUSTIVE)
        kv_spec_add_shape(&spec, (kv_shape){1, {length}});
    return spec;
}

kv_spec row_spec(const char *op, kv_dtype dtype, kv_shape shape, uint64_t seed) {
    kv_spec spec = {.op = kv_op_find(op), .dtype = dtype, .seed = seed};
    kv_spec_resize(&spec, spec.op->signature->inputs.count, 1);
    kv_spec_add_shape(&spec, shape);
    return spec;
}

static kv_view allocate(const kv_tensor_spec *tensor) {
    return kv_tensor_view(tensor, kv_allocate(kv_tensor_bytes(tensor), 1));
}

void case_open(test_case *it, kv_spec spec) {
    kv_error error;
    it->spec = spec;
    if (!kv_spec_validate(&it->spec, &error)) {
        kv_log("%s", error.detail);
        abort();
    }
    it->comparison =
        (kv_comparison){.operands.spec = &it->spec, .output = allocate(it->spec.outputs)};
    it->comparison.limits = kv_spec_limits(&it->spec, 0, &it->spec.tolerance);
    for (int k = 0; k < it->spec.input_count; k++)
        it->comparison.operands.inputs[k] = allocate(&it->spec.inputs[k]);
    kv_inputs_generate(&it->comparison.operands, 0, serial_executor(), NULL);
}

void case_close(test_case *it) {
    for (int k = 0; k < it->spec.input_count; k++)
        free(it->comparison.operands.inputs[k].storage);
    free(it->comparison.output.storage);
    kv_spec_free(&it->spec);
}

kv_number case_input(const test_case *it, int k, int64_t index) {
    kv_view inputs[KV_MAX_OPERANDS];
    kv_inputs_broadcast(&it->comparison.operands, inputs);
    return kv_view_get(&inputs[k], index);
}
