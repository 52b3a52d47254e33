/* The host's side of device_args.h, for the OpenCL and CUDA plugins. */
#pragma once

#include "device_args.h"

#include <keval/plugin.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* A call's tensors make one list: the inputs, then the outputs. */
static inline int keval_tensor_count(const keval_call *call) {
    return call->input_count + call->output_count;
}

static inline const DLTensor *keval_tensor_at(const keval_call *call, int index) {
    int output = index - call->input_count;
    return output < 0 ? &call->inputs[index] : &call->outputs[output];
}

static inline keval_span keval_span_at(const keval_call *call, int index) {
    int output = index - call->input_count;
    return output < 0 ? call->input_spans[index] : call->output_spans[output];
}

/* The first tensor that has this one's span, and so the buffer that it shares on the device. That
 * is the tensor itself, unless the call is in place. */
static inline int keval_span_owner(const keval_call *call, int index) {
    keval_span span = keval_span_at(call, index);
    int owner = 0;
    while (keval_span_at(call, owner).base != span.base ||
           keval_span_at(call, owner).bytes != span.bytes)
        owner++;
    return owner;
}

/* False, with the call's message written, if keval_args can't describe the call. */
static inline bool keval_call_fits(keval_call *call) {
    if (call->input_count <= KEVAL_MAX_INPUTS && call->output_count <= KEVAL_MAX_OUTPUTS &&
        call->param_count <= KEVAL_MAX_PARAMS)
        return true;
    snprintf(call->message, sizeof call->message,
             "a device kernel takes at most %d inputs, %d outputs and %d parameters",
             KEVAL_MAX_INPUTS, KEVAL_MAX_OUTPUTS, KEVAL_MAX_PARAMS);
    return false;
}

static inline bool keval_same_dtype(DLDataType a, DLDataType b) {
    return a.code == b.code && a.bits == b.bits;
}

/* What the op gives for inputs of `dtype`, when a job asks for nothing else. */
static inline DLDataType keval_usual_output(const char *op, DLDataType dtype) {
    static const struct {
        const char *op;
        bool of_floats_too;
        DLDataType output;
    } others[] = {{"eq", true, {KEVAL_DL_BOOL, 8, 1}}, {"ne", true, {KEVAL_DL_BOOL, 8, 1}},
                  {"lt", true, {KEVAL_DL_BOOL, 8, 1}}, {"le", true, {KEVAL_DL_BOOL, 8, 1}},
                  {"gt", true, {KEVAL_DL_BOOL, 8, 1}}, {"ge", true, {KEVAL_DL_BOOL, 8, 1}},
                  {"argmax", true, {kDLInt, 64, 1}},   {"sum", false, {kDLInt, 64, 1}},
                  {"cumsum", false, {kDLInt, 64, 1}},  {"true_divide", false, {kDLFloat, 32, 1}}};
    if (dtype.code == kDLUInt && dtype.bits == 64 && strstr(op, "sum"))
        return dtype; /* int64 would not hold the terms */
    bool is_integer = dtype.code == kDLInt || dtype.code == kDLUInt;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if ((is_integer || others[i].of_floats_too) && strcmp(op, others[i].op) == 0)
            return others[i].output;
    return dtype;
}

/* The dtype of a plain call, in which it decides every tensor's: the inputs have it, but for the
 * condition of `where`, and the one output is the op's usual one, or any for `cast`. Other calls
 * get a dtype of 0 bits, so a plugin that chooses its kernel by this declines them. */
static inline DLDataType keval_job_dtype(const keval_call *call) {
    const DLDataType none = {0, 0, 0}, output = call->outputs->dtype;
    DLDataType dtype = call->input_count ? call->inputs[call->input_count - 1].dtype : output;
    for (int k = strcmp(call->op, "where") == 0; k < call->input_count; k++)
        if (!keval_same_dtype(call->inputs[k].dtype, dtype))
            return none;
    bool is_usual = strcmp(call->op, "cast") == 0 ||
                    keval_same_dtype(output, keval_usual_output(call->op, dtype));
    return call->output_count == 1 && is_usual ? dtype : none;
}

static inline long keval_count_elements(const DLTensor *tensor) {
    long count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++)
        count *= tensor->shape[axis];
    return count;
}

/* A launch has a thread for each element of the largest output. */
static inline long keval_thread_count(const keval_call *call) {
    long most = 0;
    for (int k = 0; k < call->output_count; k++) {
        long count = keval_count_elements(&call->outputs[k]);
        most = count > most ? count : most;
    }
    return most;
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

/* For buffers that mirror the call's whole spans. It lists the tensors that `args` has room for. */
static inline void keval_args_fill(keval_args *args, const keval_call *call) {
    memset(args, 0, sizeof *args);
    args->count = keval_count_elements(call->outputs);
    args->seed = call->seed;
    args->input_count = call->input_count;
    args->output_count = call->output_count;
    keval_layout_fill(&args->output, call->outputs, call->output_spans[0]);
    for (int k = 0; k < keval_tensor_count(call) && k < KEVAL_DECLARED_TENSORS; k++)
        keval_layout_fill(&args->inputs[k], keval_tensor_at(call, k), keval_span_at(call, k));
    for (int i = 0; i < call->param_count && i < KEVAL_MAX_PARAMS; i++) {
        args->params[i] = (float)call->params[i].value;
        args->integer_params[i] = call->params[i].integer;
        args->double_params[i] = call->params[i].value;
    }
}

/* What a launch's keval_args pointer leads to: the struct, and the rest of its list. */
typedef struct {
    keval_args args;
    keval_layout rest[KEVAL_MAX_TENSORS - KEVAL_DECLARED_TENSORS];
} keval_whole_args;

/* For a call that fits. */
static inline void keval_whole_args_fill(keval_whole_args *whole, const keval_call *call) {
    keval_args_fill(&whole->args, call);
    memset(whole->rest, 0, sizeof whole->rest);
    for (int k = KEVAL_DECLARED_TENSORS; k < keval_tensor_count(call); k++)
        keval_layout_fill(&whole->rest[k - KEVAL_DECLARED_TENSORS], keval_tensor_at(call, k),
                          keval_span_at(call, k));
}
