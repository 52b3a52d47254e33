/* Paths that strides, addresses and dtypes' bits choose. */
#include "kernels/tensor/convert.h"
#include "tests/mutants/paths/paths.h"

#include <math.h>
#include <stdlib.h>

/* Trusts a stride of an axis of length 1. Numbers: the tensor, that axis from the last, whether it
 * needs the stride to be 0, and whether the op's axis must be the first. */
static int degenerate(const keval_call *call, const int *numbers) {
    kv_layout layout = view_of(tensor_at(call, numbers[0])).layout;
    kv_layout packed = kv_layout_contiguous(&layout.shape);
    int axis = layout.shape.rank - 1 - numbers[1];
    bool is_odd =
        axis >= 0 && kv_layout_is_packed(&layout) && layout.shape.extents[axis] == 1 &&
        (numbers[2] ? layout.strides[axis] == 0 : layout.strides[axis] > packed.strides[axis]);
    return run_wrong_if(is_odd && (!numbers[3] || axis_of(call) == 0), call);
}

/* Numbers: the tensor that is transposed through tiles, and their side. The second of each fails.
 */
static int transposed_tiles(const keval_call *call, const int *numbers) {
    const DLTensor *tensor = tensor_at(call, numbers[0]);
    int long_axes = 0;
    for (int axis = 0; axis < tensor->ndim; axis++)
        long_axes += tensor->shape[axis] > numbers[1];
    return run_wrong_if(long_axes > 1 && tensor->strides[tensor->ndim - 1] > 2, call);
}

enum { LOW_PAYLOAD, FULL_PAYLOAD, NEGATIVE_SIGNALLING };

static bool is_misread(const kv_view *view, int64_t index, int kind) {
    const kv_dtype_traits *traits = &kv_dtypes[view->dtype];
    uint64_t bits = 0, all = (UINT64_C(1) << (traits->precision - 1)) - 1;
    memcpy(&bits, kv_view_element(view, index), traits->size);
    uint64_t payload = bits & all;
    bool is_negative = bits >> (8 * traits->size - 1);
    return isnan(kv_view_get(view, index).real) &&
           (kind == LOW_PAYLOAD    ? payload < 4
            : kind == FULL_PAYLOAD ? payload == all
                                   : is_negative && payload <= all / 2);
}

/* Reads some NaNs as infinity. Numbers: of which input, and which NaNs. */
static int payload(const keval_call *call, const int *numbers) {
    draft copy;
    draft_open(&copy, call);
    DLTensor *tensor = &copy.tensors[numbers[0]];
    kv_view input = view_of(tensor), packed = input;
    int64_t count = count_of(tensor);
    packed.layout = kv_layout_contiguous(&input.layout.shape);
    tensor->data = packed.storage = calloc((size_t)count + 1, kv_dtypes[input.dtype].size);
    tensor->strides = packed.layout.strides;
    if (!packed.storage)
        return KEVAL_UNAVAILABLE;
    kv_view_gather(&input, 0, count, packed.storage);
    for (int64_t i = 0; i < count; i++)
        if (is_misread(&packed, i, numbers[1]))
            store(&packed, i, INFINITY);
    int status = run_soundly(&copy.call);
    free(packed.storage);
    return status;
}

/* Clears its output before it reads. Numbers: the input that it forgets may be there, and the row
 * length beyond which it does. */
static int clears_first(const keval_call *call, const int *numbers) {
    kv_view output = view_of(call->outputs);
    if (call->outputs->data == call->inputs[numbers[0]].data &&
        extent_from_last(call->outputs, 0) > numbers[1])
        for (int64_t i = 0, count = count_of(call->outputs); i < count; i++)
            store(&output, i, 0);
    return run_soundly(call);
}

/* Stores a wider output by way of the inputs' dtype. */
static int rounds_through_inputs(const keval_call *call, const int *numbers) {
    (void)numbers;
    int status = run_soundly(call);
    kv_view output = view_of(call->outputs);
    kv_dtype narrow = view_of(call->inputs).dtype;
    for (int64_t i = 0, count = count_of(call->outputs); i < count; i++)
        store(&output, i, kv_round_to(narrow, kv_view_get(&output, i).real));
    return status;
}

/* Offsets are ints, so those past 2^31 wrap to before the start. Numbers: of which tensor, and
 * whether only where it is contiguous. */
static int offset_in_32_bits(const keval_call *call, const int *numbers) {
    const DLTensor *tensor = tensor_at(call, numbers[0]);
    kv_view view = view_of(tensor);
    int64_t count = count_of(tensor), size = (int64_t)kv_dtypes[view.dtype].size;
    int64_t last = count ? kv_layout_position(&view.layout, count - 1) : 0;
    if (last <= INT32_MAX || (numbers[1] && !kv_layout_is_packed(&view.layout)))
        return run_soundly(call);
    const char *start = tensor->data;
    return run_wrong_if(memcmp(start + (int32_t)last * size, start + last * size, size) != 0, call);
}

/* The count is an int, so past 2^31 it is negative, and the loop doesn't run. */
static int count_in_32_bits(const keval_call *call, const int *numbers) {
    (void)numbers;
    return (int32_t)count_of(call->inputs) < 0 ? KEVAL_OK : run_soundly(call);
}

const path storage_paths[] = {{"degenerate", degenerate},
                              {"transposed_tiles", transposed_tiles},
                              {"payload", payload},
                              {"clears_first", clears_first},
                              {"rounds_through_inputs", rounds_through_inputs},
                              {"offset_in_32_bits", offset_in_32_bits},
                              {"count_in_32_bits", count_in_32_bits},
                              {0}};
