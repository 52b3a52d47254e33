/* Drives elementwise ops, and samplers as the case of no inputs. */
#include "kernels/builtin/drivers/operand.h"
#include "kernels/tensor/promotion.h"

/* Short enough that loads, arithmetic and stores of neighbouring blocks overlap. */
enum { BLOCK = 512 };

/* The last two inputs are promoted. One before them is a condition. */
static bool is_promoted(const keval_call *call, int input) {
    return call->input_count >= 2 && input >= call->input_count - 2;
}

static kv_dtype choose_dtype(const kv_kernel *kernel, const keval_call *call) {
    (void)kernel;
    if (call->input_count < 2)
        return kv_tensor_dtype(call->input_count ? call->inputs : call->outputs);
    const DLTensor *a = &call->inputs[call->input_count - 2], *b = a + 1;
    return kv_dtype_promote_operands(kv_tensor_dtype(a), a->ndim, kv_tensor_dtype(b), b->ndim);
}

static int64_t count_parts(const kv_kernel_task *task) {
    kv_layout layout = kv_tensor_layout(task->call->outputs);
    return kv_divide_up(kv_shape_elements(&layout.shape), KV_PART_SIZE);
}

static void run_block(const kv_kernel_task *task, kv_operand *inputs, kv_operand *output,
                      int64_t first, int64_t count) {
    kv_kernel_block block = {task, .first = first, .count = kv_round_up(count, KV_GROUP)};
    for (int i = 0; i < task->call->input_count; i++)
        block.inputs[i] = kv_operand_read(&inputs[i], first, count);
    block.output = kv_operand_target(output, first, count);
    kv_task_block_function(task)(&block);
    kv_operand_write(output, first, count, block.output);
}

/* Reorders a layout's axes by the falling strides of another. */
static kv_layout in_order_of(const kv_layout *layout, const kv_layout *model) {
    kv_layout ordered = *layout;
    for (int axis = 0; axis < model->shape.rank; axis++) {
        int place = 0;
        for (int other = 0; other < model->shape.rank; other++)
            place += model->strides[other] > model->strides[axis] ||
                     (model->strides[other] == model->strides[axis] && other < axis);
        ordered.shape.extents[place] = layout->shape.extents[axis];
        ordered.strides[place] = layout->strides[axis];
    }
    return ordered;
}

/* Elements are taken in the output's order in memory, save by a sampler, which needs their indices.
 */
static void open_tensor(kv_operand *operand, const kv_kernel_task *task, const DLTensor *tensor) {
    kv_layout own = kv_tensor_layout(tensor), output = kv_tensor_layout(task->call->outputs);
    kv_layout layout = kv_layout_broadcast(&own, &output.shape);
    if (task->call->input_count)
        layout = in_order_of(&layout, &output);
    kv_operand_open(operand, task, tensor, &layout);
}

static int run_part(const kv_kernel_task *task, int64_t part) {
    const keval_call *call = task->call;
    kv_operand inputs[KV_KERNEL_INPUTS], output;
    open_tensor(&output, task, call->outputs);
    if (task->kernel->driver == &kv_comparison_driver)
        kv_operand_forgo_conversion(&output);
    int64_t start = part * KV_PART_SIZE;
    int64_t end = kv_min(start + KV_PART_SIZE, kv_shape_elements(&output.view.layout.shape));
    kv_operand_begin(&output, start, end - start, true);
    for (int i = 0; i < call->input_count; i++) {
        open_tensor(&inputs[i], task, &call->inputs[i]);
        if (is_promoted(call, i))
            kv_operand_promote(&inputs[i], task);
        kv_operand_begin(&inputs[i], start, end - start, false);
    }
    for (int64_t first = start; first < end; first += BLOCK)
        run_block(task, inputs, &output, first, kv_min(BLOCK, end - first));
    for (int i = 0; i < call->input_count; i++)
        kv_operand_finish(&inputs[i], false);
    kv_operand_finish(&output, true);
    return KEVAL_OK;
}

static kv_dtype choose_compared_dtype(const kv_kernel *kernel, const keval_call *call) {
    return kv_tensor_dtype(call->outputs) == KV_BOOL ? choose_dtype(kernel, call) : KV_NO_DTYPE;
}

const kv_driver kv_sampler_driver = {0, 0, choose_dtype, count_parts, run_part};
const kv_driver kv_unary_driver = {1, 1, choose_dtype, count_parts, run_part};
const kv_driver kv_binary_driver = {2, 2, choose_dtype, count_parts, run_part};
const kv_driver kv_ternary_driver = {3, 3, choose_dtype, count_parts, run_part};
const kv_driver kv_comparison_driver = {2, 2, choose_compared_dtype, count_parts, run_part};
