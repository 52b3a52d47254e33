/* Drives the matrix product, whose batch axes broadcast. Each tensor has its own dtype, and the
 * lanes that they share are the accumulator's. */
#include "kernels/builtin/drivers/product.h"

/* A vector becomes a matrix whose axis `vector_axis` it lies along. */
static kv_layout matrix_layout(const DLTensor *tensor, int vector_axis) {
    if (tensor->ndim > 1)
        return kv_tensor_layout(tensor);
    kv_layout layout = {.shape = {2, {1, 1}}};
    layout.shape.extents[vector_axis] = tensor->shape[0];
    layout.strides[vector_axis] = tensor->strides[0];
    return layout;
}

static kv_shape batch_axes(kv_shape shape) {
    shape.rank -= 2;
    return shape;
}

static kv_layout with_batch(const kv_layout *matrix, kv_shape batch) {
    for (int back = 2; back > 0; back--)
        batch.extents[batch.rank++] = matrix->shape.extents[matrix->shape.rank - back];
    return kv_layout_broadcast(matrix, &batch);
}

static kv_product product_of(const keval_call *call) {
    kv_layout left = matrix_layout(&call->inputs[0], 1), right = matrix_layout(&call->inputs[1], 0);
    kv_shape batch = batch_axes(left.shape), right_batch = batch_axes(right.shape);
    kv_shape_broadcast(&batch, &right_batch, &batch);
    return (kv_product){.batches = kv_shape_elements(&batch),
                        .rows = left.shape.extents[left.shape.rank - 2],
                        .columns = right.shape.extents[right.shape.rank - 1],
                        .depth = left.shape.extents[left.shape.rank - 1],
                        .left = {&call->inputs[0], with_batch(&left, batch)},
                        .right = {&call->inputs[1], with_batch(&right, batch)}};
}

static int64_t count_parts(const kv_kernel_task *task) {
    kv_product product = product_of(task->call);
    return kv_product_count_parts(&product);
}

static int run_part(const kv_kernel_task *task, int64_t part) {
    kv_product product = product_of(task->call);
    return kv_product_run_part(task, &product, part);
}

const kv_driver kv_matmul_driver = {2, 2, kv_choose_shared_lanes, count_parts, run_part};
