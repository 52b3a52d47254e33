#include "tests/unit/rows/fixture.h"

#include "daemon/base/memory.h"
#include "daemon/judge/judge.h"

#include <criterion/criterion.h>

kv_spec row_spec(const char *op, kv_dtype dtype, kv_shape shape, uint64_t seed) {
    kv_spec spec = {.op = kv_op_find(op), .dtype = dtype, .shape_count = 1, .seed = seed};
    spec.input_count = spec.op->input_count + spec.op->optional_inputs;
    spec.inputs[0].shape = shape;
    return spec;
}

void row_case_open(row_case *job, kv_spec spec) {
    kv_error error;
    job->spec = spec;
    job->operands = (kv_operands){.spec = &job->spec};
    cr_assert(kv_spec_validate(&job->spec, &error), "%s", error.detail);
    kv_judge_context context = {.executor = kv_serial_executor(), .memory_limit = 1 << 30};
    for (int k = 0; k < job->spec.input_count; k++) {
        void *storage = kv_allocate(kv_tensor_bytes(&job->spec.inputs[k]), 1);
        cr_assert(kv_tensor_materialise(&job->spec, KV_NO_PROBE, k, &context, storage, &error));
        job->operands.inputs[k] = kv_tensor_view(&job->spec.inputs[k], storage);
    }
}

void row_case_close(row_case *job) {
    for (int k = 0; k < job->spec.input_count; k++)
        free(job->operands.inputs[k].storage);
    kv_spec_free(&job->spec);
}

void row_case_screen(const row_case *job, kv_reference_sink *sink) {
    const kv_row_op *op = job->spec.op->rows;
    for (int64_t chunk = 0; chunk < op->count_chunks(&job->spec); chunk++)
        op->reference(&job->operands, chunk, sink);
}
