/* Each plane of the image is copied between its padding. If the results' rows are taken to be as
 * long as the copy's, each tap is the whole copy at an offset. The results past a row's end are
 * junk, and are never stored. */
#include "kernels/builtin/drivers/depthwise.h"

#include <stdlib.h>

enum { MOST_TAPS = 256, LARGEST_PLANE = 1 << 18 };

typedef struct {
    const kv_kernel_task *task;
    const kv_window *window;
    int64_t width, taps; /* `width` is that of `padded` and `sums` */
    size_t lane_size;
    char *padded, *sums;
    int64_t offsets[MOST_TAPS];
    kv_operand image, weight, bias, output;
} planes;

static int64_t padded_length(const kv_window_axis *axis) {
    return axis->length + 2 * axis->padding;
}

static int64_t padded_size(const kv_window *window) {
    return padded_length(&window->down) * padded_length(&window->across);
}

/* With many results for each channel, the product shares out its unfolding well enough. */
bool kv_is_depthwise(const keval_call *call, const kv_window *window) {
    const kv_window_axis *down = &window->down, *across = &window->across;
    int64_t channels = call->inputs[0].shape[1];
    const int64_t *weight = call->inputs[1].shape;
    return weight[1] == 1 && weight[0] > 0 && weight[0] < KV_TILE_ROWS * channels &&
           down->stride == 1 && across->stride == 1 && down->taps * across->taps <= MOST_TAPS &&
           padded_length(down) <= LARGEST_PLANE / kv_max(padded_length(across), 1);
}

static int64_t count_planes(const keval_call *call) {
    return call->outputs->shape[0] * call->outputs->shape[1];
}

static int64_t planes_per_part(const kv_window *window) {
    return kv_divide_up(KV_PART_SIZE, kv_max(padded_size(window), KV_GROUP));
}

int64_t kv_depthwise_count_parts(const keval_call *call, const kv_window *window) {
    return kv_divide_up(count_planes(call), planes_per_part(window));
}

static char *lane_at(const planes *p, char *lanes, int64_t row, int64_t column) {
    return lanes + (size_t)(row * p->width + column) * p->lane_size;
}

static void load_plane(planes *p, int64_t plane) {
    const kv_window_axis *down = &p->window->down, *across = &p->window->across;
    for (int64_t y = 0; y < down->length; y++)
        kv_operand_load(&p->image, (plane * down->length + y) * across->length, across->length,
                        lane_at(p, p->padded, down->padding + y, across->padding));
}

/* `plane` counts all the images' output channels. */
static void compute_plane(planes *p, int64_t plane) {
    static const uint64_t zero;
    const keval_call *call = p->task->call;
    int64_t height = p->window->down.results, length = p->window->across.results;
    int64_t channels = call->outputs->shape[1], channel = plane % channels;
    load_plane(p, plane / (channels / call->inputs->shape[1]));
    kv_taps taps = {p->taps, p->offsets, kv_operand_read(&p->weight, channel * p->taps, p->taps),
                    call->input_count > 2 ? kv_operand_read(&p->bias, channel, 1) : &zero};
    p->task->kernel->sum_taps(&taps, p->padded, height * p->width, p->sums);
    for (int64_t y = 0; y < height; y++)
        kv_operand_store(&p->output, (plane * height + y) * length, length,
                         lane_at(p, p->sums, y, 0));
}

static void open_tensors(planes *p) {
    const keval_call *call = p->task->call;
    kv_operand_open_whole(&p->image, p->task, &call->inputs[0]);
    kv_operand_open_whole(&p->weight, p->task, &call->inputs[1]);
    kv_operand_open_whole(&p->output, p->task, call->outputs);
    if (call->input_count > 2)
        kv_operand_open_whole(&p->bias, p->task, &call->inputs[2]);
}

int kv_depthwise_run_part(const kv_kernel_task *task, const kv_window *window, int64_t part) {
    planes p; /* an initialiser would clear all the operands' buffers */
    p.task = task;
    p.window = window;
    p.width = padded_length(&window->across);
    p.taps = window->down.taps * window->across.taps;
    p.lane_size = kv_lane_size(task->dtype);
    for (int64_t tap = 0; tap < p.taps; tap++)
        p.offsets[tap] = tap / window->across.taps * window->down.dilation * p.width +
                         tap % window->across.taps * window->across.dilation;
    size_t lanes = (size_t)(padded_size(window) + p.width + KV_TAP_GROUP); /* the junk's taps too */
    p.padded = calloc(2 * lanes, p.lane_size);
    if (!p.padded)
        return KEVAL_UNAVAILABLE;
    p.sums = p.padded + lanes * p.lane_size;
    open_tensors(&p);
    int64_t first = part * planes_per_part(window);
    int64_t end = kv_min(first + planes_per_part(window), count_planes(task->call));
    for (int64_t plane = first; plane < end; plane++)
        compute_plane(&p, plane);
    free(p.padded);
    return KEVAL_OK;
}
