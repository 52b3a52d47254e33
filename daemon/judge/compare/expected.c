/* Writes out the reference, rounded once. */
#include "daemon/judge/compare/compare.h"
#include "daemon/judge/compare/element.h"
#include "daemon/ops/elementwise/elementwise.h"

#include <math.h>

typedef struct {
    kv_reference_sink sink;
    const kv_comparison *comparison;
} writer;

static kv_number expected_at(const kv_comparison *comparison, const kv_reference_block *block,
                             int64_t slot) {
    const kv_arguments *arguments = block->arguments;
    if (block->integers)
        return kv_number_in(comparison->output.dtype,
                            block->undefined && block->undefined[slot] ? 0 : block->integers[slot]);
    kv_number inputs[KV_MAX_OPERANDS];
    if (arguments)
        kv_arguments_get(arguments, slot, inputs);
    double value = kv_element_expected(
        &(kv_element){comparison, block, slot, .inputs = arguments ? inputs : NULL});
    return kv_number_real(isnan(value) ? NAN : value);
}

static bool write_block(kv_reference_sink *self, const kv_reference_block *block) {
    const kv_comparison *comparison = ((writer *)self)->comparison;
    for (int64_t slot = 0; slot < block->count; slot++)
        kv_number_store(comparison->output.dtype, expected_at(comparison, block, slot),
                        kv_view_element(&comparison->output, block->first + slot * block->step));
    return true;
}

static void write_chunk(void *context, int64_t chunk) {
    writer *work = context;
    kv_reference_read(work->comparison, chunk, &work->sink);
}

bool kv_compare_write_expected(const kv_comparison *comparison, kv_executor *executor) {
    writer work = {{write_block}, comparison};
    return executor->run(executor, kv_reference_of(comparison)->count_chunks(&comparison->operands),
                         write_chunk, &work);
}
