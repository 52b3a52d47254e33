/* The ARGUMENT names the kernel. */
#include "kernels/tensor/bits.h"
#include "kernels/tensor/view.h"
#include "tests/mutants/samplers/kernels.h"

static draw_function *find_kernel(const named_kernel *kernels, const char *name) {
    while (kernels->name && strcmp(kernels->name, name) != 0)
        kernels++;
    return kernels->draw;
}

static kv_view view_of(const DLTensor *tensor) {
    kv_layout layout = {.shape.rank = tensor->ndim};
    for (int axis = 0; axis < tensor->ndim; axis++) {
        layout.shape.extents[axis] = tensor->shape[axis];
        layout.strides[axis] = tensor->strides[axis];
    }
    return (kv_view){kv_dtype_from_dlpack(tensor->dtype), kv_layout_coalesce(&layout),
                     tensor->data};
}

static void write_block(const kv_view *view, int64_t first, int64_t count, const double *values) {
    if (kv_dtypes[view->dtype].is_float) {
        kv_view_write_reals(view, first, count, values);
        return;
    }
    int64_t integers[KV_BLOCK];
    for (int64_t i = 0; i < count; i++)
        integers[i] = (int64_t)values[i];
    kv_view_write_integers(view, first, count, integers);
}

int keval_run_v1(keval_call *call) {
    draw_function *draw = find_kernel(sound_kernels, call->argument);
    if (!draw && !(draw = find_kernel(faulty_kernels, call->argument)))
        return KEVAL_UNAVAILABLE;
    kv_view view = view_of(call->outputs);
    drawing work = {.dtype = view.dtype, .seed = call->seed};
    while (strcmp(call->op, sampler_names[work.op]) != 0)
        if (++work.op == SAMPLER_END)
            return KEVAL_UNSUPPORTED;
    work.a = call->params[0].value;
    work.b = call->params[call->param_count - 1].value;
    work.count = kv_shape_elements(&view.layout.shape);
    while (work.index < work.count) {
        double values[KV_BLOCK];
        int64_t first = work.index, count = kv_min(work.count - first, KV_BLOCK);
        for (int64_t i = 0; i < count; i++, work.index++)
            values[i] = draw(&work);
        write_block(&view, first, count, values);
    }
    return KEVAL_OK;
}
