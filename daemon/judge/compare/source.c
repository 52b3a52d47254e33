#include "daemon/judge/compare/source.h"

#include "daemon/judge/compare/screen_table.h"
#include "kernels/tensor/bits.h"

static bool is_by_rows(const kv_comparison *comparison) {
    return comparison->operands.spec->op->rows && !comparison->golden;
}

int64_t kv_reference_chunks(const kv_comparison *comparison) {
    const kv_spec *spec = comparison->operands.spec;
    return is_by_rows(comparison) ? spec->op->rows->count_chunks(spec)
                                  : kv_divide_up(kv_shape_elements(&spec->output.shape), KV_CHUNK);
}

typedef struct {
    kv_reference_sink sink;
    kv_block_reader *reader;
} row_adapter;

static bool take_rows(kv_reference_sink *self, const kv_reference_block *block) {
    kv_block_reader *reader = ((row_adapter *)self)->reader;
    return reader->take(reader, block, NULL);
}

static kv_reference_block read_golden(const kv_comparison *comparison, int64_t first, int64_t count,
                                      kv_estimates *estimates) {
    kv_view golden = kv_tensor_view(&comparison->operands.spec->output, (void *)comparison->golden);
    if (!kv_dtypes[golden.dtype].is_float) {
        kv_view_read_integers(&golden, first, count, estimates->integers);
        return (kv_reference_block){.step = 1, .count = count, .integers = estimates->integers};
    }
    kv_view_read_reals(&golden, first, count, estimates->high);
    return (kv_reference_block){
        .step = 1, .count = count, .high = estimates->high, .rounds_right = true};
}

static void read_elements(const kv_comparison *comparison, int64_t chunk, kv_block_reader *reader) {
    const kv_spec *spec = comparison->operands.spec;
    int64_t end = kv_min(kv_shape_elements(&spec->output.shape), (chunk + 1) * KV_CHUNK);
    kv_view inputs[KV_MAX_INPUTS];
    kv_arguments arguments;
    kv_estimates estimates;
    if (spec->op->elementwise)
        kv_inputs_broadcast(&comparison->operands, inputs);
    for (int64_t first = chunk * KV_CHUNK; first < end; first += KV_BLOCK) {
        int64_t count = kv_min(KV_BLOCK, end - first);
        if (spec->op->elementwise)
            kv_arguments_read(&arguments, spec, inputs, first, count);
        kv_reference_block block =
            comparison->golden ? read_golden(comparison, first, count, &estimates)
            : comparison->table
                ? kv_screen_table_read(comparison->table, &inputs[0], first, count, &estimates)
                : kv_elementwise_screen(&arguments, &estimates);
        block.first = first;
        if (!reader->take(reader, &block, spec->op->elementwise ? &arguments : NULL))
            return;
    }
}

void kv_reference_read(const kv_comparison *comparison, int64_t chunk, kv_block_reader *reader) {
    row_adapter adapter = {{take_rows}, reader};
    if (is_by_rows(comparison))
        comparison->operands.spec->op->rows->reference(&comparison->operands, chunk, &adapter.sink);
    else
        read_elements(comparison, chunk, reader);
    mpfr_free_cache2(
        MPFR_FREE_LOCAL_CACHE); /* a pool thread would keep it until the process ends */
}

const void *kv_block_gather(const kv_view *output, const kv_reference_block *block, void *scratch) {
    if (block->step == 1)
        return kv_view_packed(output, block->first, block->count, scratch);
    size_t size = kv_dtypes[output->dtype].size;
    for (int64_t i = 0; i < block->count; i++)
        memcpy((char *)scratch + (size_t)i * size,
               kv_view_element(output, block->first + i * block->step), size);
    return scratch;
}
