/* Reading, changing and running a call. */
#include "tests/mutants/elementwise/sound.h"
#include "tests/mutants/paths/paths.h"

static bool is_plain_matrix(const DLTensor *tensor) {
    kv_view view = view_of(tensor);
    return tensor->ndim == 2 && view.dtype == KV_FLOAT32 && kv_layout_is_packed(&view.layout);
}

/* Many times as fast as the general kernel, which matters for whole tiles. */
static int multiply_plainly(const keval_call *call) {
    const float *a = call->inputs[0].data, *b = call->inputs[1].data;
    float *y = call->outputs->data;
    int64_t depth = call->inputs->shape[1], columns = call->outputs->shape[1];
    for (int64_t i = 0; i < call->outputs->shape[0]; i++, y += columns) {
        memset(y, 0, (size_t)columns * sizeof *y);
        for (int64_t k = 0; k < depth; k++) {
            float factor = a[i * depth + k];
#pragma omp simd
            for (int64_t j = 0; j < columns; j++)
                y[j] += factor * b[k * columns + j];
        }
    }
    return KEVAL_OK;
}

int run_soundly(const keval_call *call) {
    sound_task task;
    if (strcmp(call->op, "matmul") == 0 && is_plain_matrix(call->inputs) &&
        is_plain_matrix(&call->inputs[1]) && is_plain_matrix(call->outputs))
        return multiply_plainly(call);
    if (!sound_task_from(call, &task))
        return run_variant(find_variant("sequential"), call);
    sound_run(&task);
    return KEVAL_OK;
}

int run_wrong_if(bool taken, const keval_call *call) {
    int status = run_soundly(call);
    kv_view output = view_of(call->outputs);
    int64_t count = count_of(call->outputs);
    if (taken && count > 0) {
        char *last = kv_view_element(&output, count - 1);
        last[kv_dtypes[output.dtype].size - 1] ^= 0x40;
    }
    return status;
}

const DLTensor *tensor_at(const keval_call *call, int t) {
    return t < call->input_count ? &call->inputs[t] : &call->outputs[t - call->input_count];
}

int64_t count_of(const DLTensor *tensor) {
    kv_view view = view_of(tensor);
    return kv_shape_elements(&view.layout.shape);
}

int64_t extent_from_last(const DLTensor *tensor, int back) {
    return back < tensor->ndim ? tensor->shape[tensor->ndim - 1 - back] : 1;
}

double param_or(const keval_call *call, const char *name, double absent) {
    for (int i = 0; i < call->param_count; i++)
        if (strcmp(call->params[i].name, name) == 0)
            return call->params[i].value;
    return absent;
}

int axis_of(const keval_call *call) {
    int axis = (int)param_or(call, "axis", -1);
    return axis < 0 ? axis + call->inputs->ndim : axis;
}

void draft_open(draft *copy, const keval_call *call) {
    *copy = (draft){*call, .count = call->input_count + call->output_count};
    for (int t = 0; t < copy->count; t++) {
        const DLTensor *from = tensor_at(call, t);
        size_t bytes = (size_t)from->ndim * sizeof(int64_t);
        copy->tensors[t] = *from;
        copy->tensors[t].shape = memcpy(copy->shapes[t], from->shape, bytes);
        copy->tensors[t].strides = memcpy(copy->strides[t], from->strides, bytes);
    }
    copy->call.inputs = copy->tensors;
    copy->call.outputs = copy->tensors + call->input_count;
}

void store(const kv_view *view, int64_t index, double value) {
    if (kv_dtypes[view->dtype].is_float)
        kv_view_write_reals(view, index, 1, &value);
    else
        kv_view_write_integers(view, index, 1, &(int64_t){(int64_t)value});
}
