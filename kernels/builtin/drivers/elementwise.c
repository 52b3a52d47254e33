/* Drives elementwise ops, and samplers as the case of no inputs. */
#include "kernels/builtin/drivers/operand.h"

/* Short enough that loads, arithmetic and stores of neighbouring blocks overlap. */
enum { BLOCK = 512 };

static int64_t count_parts(const kv_task *task) {
    kv_layout layout = kv_tensor_layout(task->call->outputs);
    return kv_divide_up(kv_shape_elements(&layout.shape), KV_PART_SIZE);
}

static void run_block(const kv_task *task, kv_operand *inputs, kv_operand *output, int64_t first,
                      int64_t count) {
    kv_block block = {task, .first = first, .count = kv_round_up(count, KV_GROUP)};
    for (int i = 0; i < task->call->input_count; i++)
        block.inputs[i] = kv_operand_read(&inputs[i], first, count);
    block.output = kv_operand_target(output, first, count);
    (kv_dtypes[task->dtype].is_float ? task->kernel->real : task->kernel->integer)(&block);
    kv_operand_write(output, first, count, block.output);
}

static int run_part(const kv_task *task, int64_t part) {
    const keval_call *call = task->call;
    kv_operand inputs[KV_KERNEL_INPUTS], output;
    kv_layout layout = kv_tensor_layout(call->outputs);
    kv_operand_open(&output, task, call->outputs, &layout);
    for (int i = 0; i < call->input_count; i++) {
        kv_layout own = kv_tensor_layout(&call->inputs[i]);
        kv_layout broadcast = kv_layout_broadcast(&own, &layout.shape);
        kv_operand_open(&inputs[i], task, &call->inputs[i], &broadcast);
    }
    int64_t end = kv_min((part + 1) * KV_PART_SIZE, kv_shape_elements(&layout.shape));
    for (int64_t first = part * KV_PART_SIZE; first < end; first += BLOCK)
        run_block(task, inputs, &output, first, kv_min(BLOCK, end - first));
    return KEVAL_OK;
}

const kv_driver kv_sampler_driver = {0, 0, count_parts, run_part};
const kv_driver kv_unary_driver = {1, 1, count_parts, run_part};
const kv_driver kv_binary_driver = {2, 2, count_parts, run_part};
const kv_driver kv_ternary_driver = {3, 3, count_parts, run_part};
