/* Paths that a call's shapes choose. */
#include "tests/mutants/paths/paths.h"

static int sound(const keval_call *call, const int *numbers) {
    (void)numbers;
    return run_soundly(call);
}

/* Bit N is set if the Nth axis from the last has length 1. */
static int unit_axes(const DLTensor *tensor) {
    int bits = 0;
    for (int back = 0; back < tensor->ndim; back++)
        bits |= (extent_from_last(tensor, back) == 1) << back;
    return bits;
}

/* Numbers: an operand, its rank, its unit axes, and the rank of an output that has none. */
static int broadcast(const keval_call *call, const int *numbers) {
    const DLTensor *operand = &call->inputs[numbers[0]];
    return run_wrong_if(operand->ndim == numbers[1] && unit_axes(operand) == numbers[2] &&
                            call->outputs->ndim == numbers[3] && unit_axes(call->outputs) == 0,
                        call);
}

/* Numbers: the axis of the output that goes on 16 bits of a grid, its rank, and the last input's.
 */
static int grid(const keval_call *call, const int *numbers) {
    enum { MOST_BLOCKS = 65535 };
    draft copy;
    draft_open(&copy, call);
    if (call->outputs->ndim == numbers[1] && call->inputs[call->input_count - 1].ndim == numbers[2])
        for (int t = 0; t < copy.count && call->outputs->shape[numbers[0]] > MOST_BLOCKS; t++)
            for (int axis = 0; axis < copy.tensors[t].ndim; axis++)
                copy.shapes[t][axis] = kv_min(copy.shapes[t][axis], MOST_BLOCKS);
    return run_soundly(&copy.call);
}

/* Numbers: a rank, the op's axis, and whether that has length 1. Most of the others have. */
static int squeezed(const keval_call *call, const int *numbers) {
    const DLTensor *input = call->inputs;
    return run_wrong_if(input->ndim == numbers[0] && axis_of(call) == numbers[1] &&
                            (input->shape[numbers[1]] == 1) == numbers[2] && count_of(input) > 1 &&
                            __builtin_popcount(unit_axes(input)) >= input->ndim - 2,
                        call);
}

/* Numbers: a tile's side, the depth that the first input's rows must pass, and the least rank. */
static int corner(const keval_call *call, const int *numbers) {
    int status = run_soundly(call);
    kv_view output = view_of(call->outputs);
    int64_t rows = extent_from_last(call->outputs, 1), columns = extent_from_last(call->outputs, 0);
    if (extent_from_last(call->inputs, 0) <= numbers[1] || call->outputs->ndim < numbers[2])
        return status;
    for (int64_t i = 0, count = count_of(call->outputs); rows > numbers[0] && i < count; i++)
        if (i / columns % rows >= numbers[0] && i % columns >= numbers[0])
            store(&output, i, 0);
    return status;
}

static bool is_round(int64_t extent, int multiple) {
    return extent > 0 && extent % multiple == 0;
}

/* Numbers: a divisor, and the tensor and its axis from the last that it divides. */
static int round_size(const keval_call *call, const int *numbers) {
    int64_t extent = extent_from_last(tensor_at(call, numbers[1]), numbers[2]);
    return run_wrong_if(is_round(extent, numbers[0]), call);
}

/* Numbers: what divides the rows whose weight is dropped. */
static int round_without_weight(const keval_call *call, const int *numbers) {
    keval_call bare = *call;
    if (is_round(extent_from_last(call->inputs, 0), numbers[0]))
        bare.input_count = 1;
    return run_soundly(&bare);
}

static bool is_in_whole_tiles(const DLTensor *tensor, int side) {
    return tensor->ndim == 2 && is_round(tensor->shape[0], side) &&
           is_round(tensor->shape[1], side) && tensor->strides[0] == tensor->shape[1] &&
           tensor->strides[1] == 1 && (uintptr_t)tensor->data % 16 == 0;
}

/* Takes only aligned, contiguous matrices of whole tiles, a band of rows at a time. Numbers: the
 * tiles' side, and whether every band reads the first. */
static int whole_tiles(const keval_call *call, const int *numbers) {
    int side = numbers[0], last = call->input_count, status = KEVAL_OK;
    draft band;
    draft_open(&band, call);
    for (int t = 0; t < band.count; t++)
        if (!is_in_whole_tiles(&band.tensors[t], side) || axis_of(call) != 1)
            return KEVAL_UNSUPPORTED;
    kv_view input = view_of(call->inputs), output = view_of(call->outputs);
    band.shapes[0][0] = band.shapes[last][0] = side;
    for (int64_t top = 0; status == KEVAL_OK && top < call->outputs->shape[0]; top += side) {
        band.tensors[0].data = kv_view_element(&input, numbers[1] ? 0 : top * band.shapes[0][1]);
        band.tensors[last].data = kv_view_element(&output, top * band.shapes[last][1]);
        status = run_soundly(&band.call);
    }
    return status;
}

const path shape_paths[] = {{"sound", sound},
                            {"broadcast", broadcast},
                            {"grid", grid},
                            {"squeezed", squeezed},
                            {"corner", corner},
                            {"round_size", round_size},
                            {"round_without_weight", round_without_weight},
                            {"whole_tiles", whole_tiles},
                            {0}};
