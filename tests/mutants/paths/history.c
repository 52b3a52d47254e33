/* Paths that earlier calls choose. */
#include "tests/mutants/paths/paths.h"

typedef struct {
    int64_t shapes[MOST_TENSORS][KV_MAX_RANK], strides[MOST_TENSORS][KV_MAX_RANK];
    double params[2];
} description;

/* An extent from the last, of the first input, is left out wherever it appears. */
enum { NOTHING, LAST_AXIS, AXIS_BEFORE, ALL_BUT_COUNT, STRIDES, PARAMS, SECOND_SHAPE };

static void describe(const keval_call *call, description *whole) {
    *whole = (description){0};
    for (int t = 0; t < call->input_count + call->output_count; t++) {
        const DLTensor *tensor = tensor_at(call, t);
        kv_view view = view_of(tensor);
        for (int back = 0; back < tensor->ndim; back++) {
            whole->shapes[t][back] = extent_from_last(tensor, back);
            if (!kv_layout_is_packed(&view.layout))
                whole->strides[t][back] = tensor->strides[tensor->ndim - 1 - back];
        }
    }
    for (int i = 0; i < call->param_count && i < 2; i++)
        whole->params[i] = call->params[i].value;
}

static description key_of(const keval_call *call, description key, int lacks, int tensor) {
    for (int t = 0; t < call->input_count + call->output_count; t++) {
        if (lacks == LAST_AXIS || lacks == AXIS_BEFORE)
            key.shapes[t][lacks - LAST_AXIS] = 0;
        if (lacks == ALL_BUT_COUNT || (lacks == SECOND_SHAPE && t == 1))
            memset(key.shapes[t], 0, sizeof key.shapes[t]);
        if (lacks == ALL_BUT_COUNT)
            key.shapes[t][0] = count_of(tensor_at(call, t));
        if ((lacks == STRIDES && t == tensor) || (lacks == SECOND_SHAPE && t == 1))
            memset(key.strides[t], 0, sizeof key.strides[t]);
    }
    if (lacks == PARAMS)
        key.params[0] = key.params[1] = 0;
    return key;
}

static bool is_same(const description *a, const description *b) {
    return memcmp(a->shapes, b->shapes, sizeof a->shapes) == 0 &&
           memcmp(a->strides, b->strides, sizeof a->strides) == 0 && a->params[0] == b->params[0] &&
           a->params[1] == b->params[1];
}

/* Remembers one compiled program, so that only the very next call can meet it. Numbers: what the
 * key lacks, and for strides whose. */
static int cache(const keval_call *call, const int *numbers) {
    static description compiled_for, compiled_key = {.shapes = {{-1}}};
    description whole;
    describe(call, &whole);
    description key = key_of(call, whole, numbers[0], numbers[1]);
    if (!is_same(&key, &compiled_key)) {
        compiled_key = key;
        compiled_for = whole;
    }
    return run_wrong_if(!is_same(&whole, &compiled_for), call);
}

/* Numbers: it goes wrong on one in so many calls whose first input has more than one block, of this
 * length, along this axis from the last. */
static int race(const keval_call *call, const int *numbers) {
    static int calls;
    bool has_blocks = extent_from_last(call->inputs, numbers[2]) > numbers[1];
    return run_wrong_if(has_blocks && ++calls % numbers[0] == 0, call);
}

const path history_paths[] = {{"cache", cache}, {"race", race}, {0}};
