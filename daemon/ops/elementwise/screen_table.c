#include "daemon/ops/elementwise/screen_table.h"

#include "daemon/base/memory.h"
#include "kernels/tensor/convert.h"

enum { CODES = 1 << 16, FEWEST_ELEMENTS = 4 * CODES };

struct kv_screen_table {
    const kv_operands *operands;
    kv_reference_block model; /* what every block has in common */
    double high[CODES];
};

static bool is_worth_a_table(const kv_operands *operands) {
    const kv_spec *spec = operands->spec;
    const kv_view *inputs = operands->inputs;
    if (kv_has_fast_error(spec->op->elementwise, spec->tolerance.compute, spec->outputs->dtype) ||
        !kv_dtypes[spec->outputs->dtype].is_float ||
        (inputs[0].dtype != KV_FLOAT16 && inputs[0].dtype != KV_BFLOAT16))
        return false;
    for (int k = 1; k < spec->input_count; k++)
        if (kv_shape_elements(&inputs[k].layout.shape) != 1)
            return false;
    return kv_shape_elements(&spec->outputs->shape) >= FEWEST_ELEMENTS;
}

static void screen_codes(void *context, int64_t chunk) {
    kv_screen_table *table = context;
    const kv_operands *operands = table->operands;
    const kv_shape shape = {1, {KV_BLOCK}};
    uint16_t codes[KV_BLOCK];
    for (int i = 0; i < KV_BLOCK; i++)
        codes[i] = (uint16_t)(chunk * KV_BLOCK + i);
    kv_view inputs[KV_MAX_OPERANDS] = {
        {operands->inputs[0].dtype, kv_layout_contiguous(&shape), codes}};
    for (int k = 1; k < operands->spec->input_count; k++)
        inputs[k] = (kv_view){
            operands->inputs[k].dtype, {.shape = shape}, kv_view_element(&operands->inputs[k], 0)};

    kv_arguments arguments;
    kv_estimates estimates;
    kv_arguments_read(&arguments, operands->spec, inputs, 0, KV_BLOCK);
    kv_reference_block block = kv_elementwise_screen(&arguments, &estimates);
    memcpy(table->high + chunk * KV_BLOCK, block.high, sizeof estimates.high);
    if (chunk == 0)
        table->model = block;
}

void *kv_screen_table_new(const kv_operands *operands, kv_executor *executor) {
    if (!is_worth_a_table(operands))
        return NULL;
    kv_screen_table *table = kv_allocate(1, sizeof *table);
    table->operands = operands;
    executor->run(executor, CODES / KV_BLOCK, screen_codes, table);
    return table;
}

kv_reference_block kv_screen_table_read(const kv_screen_table *table, const kv_view *input,
                                        int64_t first, int64_t count, kv_estimates *estimates) {
    uint16_t scratch[KV_BLOCK];
    const uint16_t *codes = kv_view_packed(input, first, count, scratch);
    for (int64_t i = 0; i < count; i++)
        estimates->high[i] = table->high[codes[i]];
    kv_reference_block block = table->model;
    block.count = count;
    block.high = estimates->high;
    return block;
}
