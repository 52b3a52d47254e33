#include "daemon/judge/compare/comparison.h"

#include "daemon/definition/reference.h"
#include "daemon/ops/elementwise/elementwise.h"
#include "kernels/tensor/bits.h"

/* An elementwise op's inputs come along, to be shown beside a wrong element. */
static void read_golden(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink) {
    kv_view golden = kv_tensor_view(kv_wanted_output(operands), (void *)operands->golden);
    kv_view inputs[KV_MAX_OPERANDS];
    kv_arguments arguments;
    kv_estimates values;
    bool is_float = kv_dtypes[golden.dtype].is_float,
         has_arguments = operands->spec->op->elementwise;
    kv_reference_block block = {chunk * KV_CHUNK,
                                1,
                                .high = is_float ? values.high : NULL,
                                .rounds_right = true,
                                .integers = is_float ? NULL : values.integers,
                                .arguments = has_arguments ? &arguments : NULL};
    int64_t end = kv_min(kv_shape_elements(&golden.layout.shape), block.first + KV_CHUNK);
    if (has_arguments)
        kv_inputs_broadcast(operands, inputs);
    for (bool going = true; going && block.first < end; block.first += KV_BLOCK) {
        block.count = kv_min(KV_BLOCK, end - block.first);
        if (has_arguments)
            kv_arguments_read(&arguments, operands->spec, inputs, block.first, block.count);
        if (is_float)
            kv_view_read_reals(&golden, block.first, block.count, values.high);
        else
            kv_view_read_integers(&golden, block.first, block.count, values.integers);
        going = sink->take(sink, &block);
    }
}

const kv_reference *kv_reference_of(const kv_comparison *comparison) {
    static const kv_reference golden = {.count_chunks = kv_count_element_chunks,
                                        .read = read_golden};
    const kv_operands *operands = &comparison->operands;
    return operands->golden ? &golden : kv_reference_for(operands->spec->op, operands->output);
}

void kv_reference_read(const kv_comparison *comparison, int64_t chunk, kv_reference_sink *sink) {
    kv_reference_of(comparison)->read(&comparison->operands, chunk, sink);
    mpfr_free_cache2(
        MPFR_FREE_LOCAL_CACHE); /* a pool thread would keep it until the process ends */
}

kv_comparison kv_comparison_variant(const kv_comparison *comparison) {
    kv_comparison variant = *comparison;
    variant.operands.prepared = NULL;
    return variant;
}
