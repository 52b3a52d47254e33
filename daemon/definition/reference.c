#include "daemon/definition/reference.h"

#include "daemon/base/memory.h"
#include "daemon/definition/graph/claims.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    kv_evaluation evaluation;
    bool reads_outputs;
} prepared;

/* The narrowest float among the job's dtype and its inputs'. */
static kv_dtype factor_dtype(const kv_spec *spec) {
    kv_dtype narrowest = KV_FLOATS >> spec->dtype & 1 ? spec->dtype : KV_FLOAT32;
    for (int k = 0; k < spec->input_count; k++)
        if (KV_FLOATS >> spec->inputs[k].dtype & 1 &&
            kv_dtypes[spec->inputs[k].dtype].size < kv_dtypes[narrowest].size)
            narrowest = spec->inputs[k].dtype;
    return narrowest;
}

static bool has_claims(const kv_graph *graph) {
    for (const kv_node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->is_live && kv_node_reads_outputs(node))
            return true;
    return false;
}

static void release(void *held) {
    kv_evaluation_free(&((prepared *)held)->evaluation);
    free(held);
}

/* With no kernel's output to judge, values are enough. */
static void *prepare(const kv_operands *operands, kv_executor *executor) {
    const kv_spec *spec = operands->spec;
    kv_variation variation = operands->variation ? *operands->variation : (kv_variation){0};
    kv_precision precision = {factor_dtype(spec),
                              variation.accumulator ? variation.accumulator : KV_FLOAT32,
                              spec->tolerance};
    kv_graph graph;
    kv_error error;
    if (!kv_trace(&graph, spec, variation.change, &error))
        return NULL;
    prepared *self = kv_allocate(1, sizeof *self);
    self->reads_outputs = has_claims(&graph);
    bool done =
        kv_evaluate(&self->evaluation, &graph, operands,
                    operands->tensors[spec->input_count].storage ? &precision : NULL, executor);
    kv_graph_free(&graph);
    if (done)
        return self;
    release(self);
    return NULL;
}

static bool reads_outputs(const void *held) {
    return ((const prepared *)held)->reads_outputs;
}

static uint64_t working_bytes(const kv_spec *spec) {
    kv_graph graph;
    kv_error error;
    uint64_t bytes = kv_trace(&graph, spec, NULL, &error) ? kv_evaluation_bytes(&graph, spec) : 0;
    kv_graph_free(&graph);
    return bytes;
}

const kv_derived *kv_derived_output(const kv_operands *operands) {
    return &((const prepared *)operands->prepared)->evaluation.outputs[operands->output];
}

/* An element without a finite limit could be anything. */
KV_HOT static bool flag_undefined(const kv_reference_block *block, uint8_t *restrict flags) {
    const double *values = block->high, *limits = block->bound;
    uint8_t any = 0;
    for (int64_t i = 0, count = block->count; i < count; i++)
        any |= flags[i] = isnan(values[i]) | (limits && limits[i] == INFINITY);
    return any;
}

static void read_chunk(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink) {
    const kv_derived *output = kv_derived_output(operands);
    int64_t end = kv_min(output->elements, (chunk + 1) * KV_CHUNK), integers[KV_BLOCK];
    uint8_t undefined[KV_BLOCK];
    bool going = true, is_float = kv_dtypes[output->dtype].is_float;
    for (int64_t first = chunk * KV_CHUNK; going && first < end; first += KV_BLOCK) {
        kv_reference_block block = {first,
                                    1,
                                    kv_min(KV_BLOCK, end - first),
                                    output->values + first,
                                    .rounds_right = true,
                                    .integers = is_float ? NULL : integers};
        if (output->limits) {
            block.bound = output->limits + first;
            block.spread = output->spreads + first;
            block.pool_limits = output->pool;
        }
        block.undefined = flag_undefined(&block, undefined) ? undefined : NULL;
        for (int64_t i = 0; !is_float && i < block.count; i++)
            integers[i] = undefined[i] ? 0 : (int64_t)block.high[i];
        going = sink->take(sink, &block);
    }
}

static const kv_reference defined = {.prepare = prepare,
                                     .release = release,
                                     .reads_outputs = reads_outputs,
                                     .working_bytes = working_bytes,
                                     .count_chunks = kv_count_element_chunks,
                                     .read = read_chunk};

const kv_reference *kv_reference_for(const kv_op *op, int output) {
    return op->steps ? &defined : kv_op_reference(op, output);
}
