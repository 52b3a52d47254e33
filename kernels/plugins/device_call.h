/* The host's side of device_args.h, for the OpenCL and CUDA plugins. */
#pragma once

#include "device_args.h"

#include <keval/plugin.h>
#include <string.h>

enum { KEVAL_MAX_TENSORS = KEVAL_MAX_INPUTS + 1 };

/* The inputs' spans, then the output's. */
static inline keval_span keval_span_at(const keval_call *call, int index) {
    return index < call->input_count ? call->input_spans[index] : call->output_spans[0];
}

/* The job's dtype. The last input has it, as `where` starts with a condition. */
static inline DLDataType keval_job_dtype(const keval_call *call) {
    return call->input_count ? call->inputs[call->input_count - 1].dtype : call->outputs->dtype;
}

static inline void keval_layout_fill(keval_layout *layout, const DLTensor *tensor,
                                     keval_span span) {
    layout->offset = ((char *)tensor->data - (char *)span.base) / (tensor->dtype.bits / 8);
    layout->rank = tensor->ndim;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        layout->shape[axis] = tensor->shape[axis];
        layout->strides[axis] = tensor->strides[axis];
    }
}

/* For buffers that mirror the call's whole spans. */
static inline void keval_args_fill(keval_args *args, const keval_call *call) {
    memset(args, 0, sizeof *args);
    args->seed = call->seed;
    args->input_count = call->input_count;
    for (int k = 0; k < call->input_count; k++)
        keval_layout_fill(&args->inputs[k], &call->inputs[k], call->input_spans[k]);
    keval_layout_fill(&args->output, call->outputs, call->output_spans[0]);
    args->count = 1;
    for (int axis = 0; axis < call->outputs->ndim; axis++)
        args->count *= call->outputs->shape[axis];
    for (int i = 0; i < call->param_count; i++) {
        args->params[i] = (float)call->params[i].value;
        args->integer_params[i] = call->params[i].integer;
        args->double_params[i] = call->params[i].value;
    }
}
