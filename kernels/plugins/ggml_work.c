#include "kernels/plugins/ggml_work.h"

#include "kernels/plugins/device_call.h"

#include <ggml-alloc.h>
#include <stdarg.h>
#include <stdlib.h>

/* No backend asks for more alignment. */
enum { ALIGNMENT = 256, MOST_TENSORS = 64 };

int kv_ggml_refuse(keval_call *call, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, sizeof call->message, format, arguments);
    va_end(arguments);
    return code;
}

/* GGML_TYPE_COUNT if there is none. */
static enum ggml_type type_of(const kv_ggml_work *work, DLDataType dtype) {
    const struct {
        DLDataType dtype;
        enum ggml_type type;
    } types[] = {{{kDLFloat, 32, 1}, GGML_TYPE_F32},   {{kDLFloat, 16, 1}, GGML_TYPE_F16},
                 {{kDLBfloat, 16, 1}, GGML_TYPE_BF16}, {{kDLInt, 32, 1}, GGML_TYPE_I32},
                 {{kDLInt, 64, 1}, GGML_TYPE_I64},     {{kDLUInt, 8, 1}, work->blocks}};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (keval_same_dtype(dtype, types[i].dtype))
            return types[i].type;
    return GGML_TYPE_COUNT;
}

/* ggml lists axes from the last, and counts strides in bytes. */
static kv_ggml_tensor *describe(kv_ggml_work *work, const DLTensor *given) {
    enum ggml_type type = type_of(work, given->dtype);
    int64_t extents[GGML_MAX_DIMS] = {1, 1, 1, 1};
    for (int axis = 0; axis < given->ndim; axis++)
        extents[axis] = given->shape[given->ndim - 1 - axis];
    if (ggml_is_quantized(type))
        extents[0] = extents[0] / (int64_t)ggml_type_size(type) * ggml_blck_size(type);
    kv_ggml_tensor *tensor = ggml_new_tensor(work->context, type, GGML_MAX_DIMS, extents);
    for (int axis = 1; axis < GGML_MAX_DIMS; axis++)
        if (extents[axis] > 1)
            tensor->nb[axis] =
                (size_t)given->strides[given->ndim - 1 - axis] * given->dtype.bits / 8;
        else if (axis > 1)
            tensor->nb[axis] = tensor->nb[axis - 1] * (size_t)extents[axis - 1];
    return tensor;
}

static void add_copy(kv_ggml_work *work, kv_ggml_tensor *tensor, void *host) {
    work->copies[work->copy_count].tensor = tensor;
    work->copies[work->copy_count++].host = host;
}

/* The canaries go to the device too, so that the judge sees stray writes. */
static kv_ggml_tensor *describe_among_canaries(kv_ggml_work *work, int index) {
    const DLTensor *given = keval_tensor_at(work->call, index);
    keval_span span = keval_span_at(work->call, index);
    int64_t before = (char *)given->data - (char *)span.base, left_out = before % ALIGNMENT;
    kv_ggml_tensor *storage =
        ggml_new_tensor_1d(work->context, GGML_TYPE_I8, (int64_t)span.bytes - left_out);
    add_copy(work, storage, (char *)span.base + left_out);
    kv_ggml_tensor *tensor = describe(work, given);
    tensor->view_src = storage;
    tensor->view_offs = (size_t)(before - left_out);
    return tensor;
}

/* Why ggml can't describe the tensor, or NULL. */
static const char *obstacle(const kv_ggml_work *work, int index) {
    const DLTensor *given = keval_tensor_at(work->call, index);
    int last = given->ndim - 1;
    if (type_of(work, given->dtype) == GGML_TYPE_COUNT)
        return "ggml doesn't compute in this dtype";
    if (given->ndim > GGML_MAX_DIMS)
        return "ggml's tensors have at most 4 axes";
    if (keval_count_elements(given) == 0)
        return "ggml runs no kernel on an empty tensor";
    if (last >= 0 && given->shape[last] > 1 && given->strides[last] != 1)
        return "ggml's kernels need dense rows";
    return keval_span_owner(work->call, index) == index ? NULL : "ggml.so doesn't work in place";
}

static int add_tensor(kv_ggml_work *work, int index) {
    const DLTensor *given = keval_tensor_at(work->call, index);
    const char *reason = obstacle(work, index);
    if (reason)
        return kv_ggml_refuse(work->call, KEVAL_UNSUPPORTED, "%s", reason);
    bool is_input = index < work->call->input_count;
    bool is_blocks = ggml_is_quantized(type_of(work, given->dtype));
    /* A backend may pad quantised weights, so those have memory of their own. */
    bool is_weights = is_input && is_blocks;
    kv_ggml_tensor *tensor =
        is_weights ? describe(work, given) : describe_among_canaries(work, index);
    if (is_blocks && !ggml_is_contiguous(tensor))
        return kv_ggml_refuse(work->call, KEVAL_UNSUPPORTED, "ggml's blocks must be contiguous");
    if (is_weights)
        add_copy(work, tensor, given->data);
    *(is_input ? &work->inputs[index] : &work->output) = tensor;
    return KEVAL_OK;
}

int kv_ggml_begin(kv_ggml_work *work) {
    keval_call *call = work->call;
    if (call->output_count != 1)
        return kv_ggml_refuse(call, KEVAL_UNSUPPORTED, "ggml's ops have one output");
    if (call->input_count > KV_GGML_MOST_INPUTS)
        return kv_ggml_refuse(call, KEVAL_UNSUPPORTED, "ggml's op has fewer inputs");
    size_t bytes =
        MOST_TENSORS * ggml_tensor_overhead() + ggml_graph_overhead_custom(MOST_TENSORS, false);
    work->context = ggml_init((struct ggml_init_params){.mem_size = bytes, .no_alloc = true});
    int code = KEVAL_OK;
    for (int index = 0; index < keval_tensor_count(call) && code == KEVAL_OK; index++)
        code = add_tensor(work, index);
    return code;
}

void *kv_ggml_make(kv_ggml_work *work, kv_ggml_tensor *tensor) {
    work->made = malloc(ggml_nbytes(tensor));
    add_copy(work, tensor, work->made);
    return work->made;
}

/* The last kernel writes straight to the output where it can, and otherwise ggml copies. */
static kv_ggml_tensor *send_to_output(kv_ggml_work *work, kv_ggml_tensor *result) {
    const kv_ggml_tensor *output = work->output;
    if (result->view_src || result->type != output->type || !ggml_is_contiguous(output))
        return ggml_cpy(work->context, result, work->output);
    result->view_src = output->view_src;
    result->view_offs = output->view_offs;
    return result;
}

static const kv_ggml_tensor *first_unsupported(const kv_ggml_work *work,
                                               struct ggml_cgraph *graph) {
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++)
        if (!ggml_backend_supports_op(work->backend, ggml_graph_node(graph, i)))
            return ggml_graph_node(graph, i);
    return NULL;
}

static int compute(kv_ggml_work *work, struct ggml_cgraph *graph) {
    for (int i = 0; i < work->copy_count; i++)
        ggml_backend_tensor_set(work->copies[i].tensor, work->copies[i].host, 0,
                                ggml_nbytes(work->copies[i].tensor));
    int64_t start_us = ggml_time_us();
    enum ggml_status status = ggml_backend_graph_compute(work->backend, graph);
    work->call->device_ns = (uint64_t)(ggml_time_us() - start_us) * 1000;
    if (status != GGML_STATUS_SUCCESS)
        return kv_ggml_refuse(work->call,
                              status == GGML_STATUS_ALLOC_FAILED ? KEVAL_UNAVAILABLE : KEVAL_FAILED,
                              "%s", ggml_status_to_string(status));
    for (int i = 0; i < work->copy_count; i++)
        ggml_backend_tensor_get(work->copies[i].tensor, work->copies[i].host, 0,
                                ggml_nbytes(work->copies[i].tensor));
    return KEVAL_OK;
}

int kv_ggml_run(kv_ggml_work *work, kv_ggml_tensor *result) {
    if (ggml_nelements(result) != ggml_nelements(work->output))
        return kv_ggml_refuse(work->call, KEVAL_UNSUPPORTED, "ggml's result has another shape");
    struct ggml_cgraph *graph = ggml_new_graph_custom(work->context, MOST_TENSORS, false);
    ggml_build_forward_expand(graph, send_to_output(work, result));
    const kv_ggml_tensor *node = first_unsupported(work, graph);
    if (node)
        return kv_ggml_refuse(work->call, KEVAL_UNSUPPORTED, "%s doesn't offer this %s",
                              ggml_backend_name(work->backend), ggml_op_desc(node));
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(work->context, work->backend);
    if (!buffer)
        return kv_ggml_refuse(work->call, KEVAL_UNAVAILABLE, "the device is out of memory");
    int code = compute(work, graph);
    ggml_backend_buffer_free(buffer);
    return code;
}

void kv_ggml_end(kv_ggml_work *work) {
    ggml_free(work->context);
    free(work->made);
}
