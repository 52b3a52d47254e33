/* Keeps undefined results, such as an integer division by zero, out of generated inputs. */
#include "daemon/judge/inputs/parts.h"

#include "daemon/judge/inputs/generate.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/bits.h"

typedef struct {
    const kv_spec *spec;
    kv_view inputs[KV_MAX_OPERANDS];
} repair_job;

static bool is_within_fill(const kv_tensor_spec *input, kv_number value) {
    bool is_range = input->fill == KV_FILL_UNIFORM || input->fill == KV_FILL_INTEGERS;
    return !is_range || (value.real >= input->range[0].real && value.real <= input->range[1].real);
}

static void repair_element(const repair_job *job, int64_t index) {
    const kv_elementwise *op = job->spec->op->elementwise;
    const kv_tensor_spec *input = &job->spec->inputs[op->undefined.input];
    void *element = kv_view_element(&job->inputs[op->undefined.input], index);
    kv_number value = op->undefined.repair
                          ? op->undefined.repair(job->spec, kv_number_load(input->dtype, element))
                          : kv_number_integer(1);
    if (!is_within_fill(input, value) && value.is_integer)
        value = kv_number_integer(-value.integer);
    if (is_within_fill(input, value))
        kv_number_store(input->dtype, value, element);
}

static void repair_chunk(void *context, int64_t chunk) {
    const repair_job *job = context;
    int64_t end = kv_min(kv_shape_elements(&job->spec->outputs->shape), (chunk + 1) * KV_CHUNK);
    kv_arguments arguments;
    uint8_t undefined[KV_BLOCK];
    for (int64_t first = chunk * KV_CHUNK; first < end; first += KV_BLOCK) {
        kv_arguments_read(&arguments, job->spec, job->inputs, first, kv_min(KV_BLOCK, end - first));
        if (job->spec->op->elementwise->undefined.find(&arguments, undefined))
            for (int64_t i = 0; i < arguments.count; i++)
                if (undefined[i])
                    repair_element(job, first + i);
    }
}

/* Only what the user supplied may be undefined, and only an integer result can be. */
bool kv_may_repair(const kv_spec *spec, int k) {
    const kv_elementwise *op = spec->op->elementwise;
    if (!op || !op->undefined.find || op->undefined.input != k ||
        kv_dtypes[spec->outputs->dtype].is_float)
        return false;
    const kv_tensor_spec *input = &spec->inputs[k];
    bool excludes_zero = !op->undefined.repair && !is_within_fill(input, kv_number_integer(0));
    return !input->values && input->fill != KV_FILL_UPLOAD && !excludes_zero;
}

bool kv_repair_undefined(const kv_operands *operands, kv_executor *executor) {
    const kv_spec *spec = operands->spec;
    const kv_elementwise *op = spec->op->elementwise;
    if (!op || !kv_may_repair(spec, op->undefined.input))
        return true;
    repair_job job = {.spec = spec};
    kv_inputs_broadcast(operands, job.inputs);
    bool overlaps = kv_layout_may_overlap(&job.inputs[op->undefined.input].layout);
    int64_t chunks = kv_divide_up(kv_shape_elements(&spec->outputs->shape), KV_CHUNK);
    return (overlaps ? kv_run_in_order : executor->run)(executor, chunks, repair_chunk, &job);
}
