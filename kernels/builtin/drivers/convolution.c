/* Drives conv2d as a matrix product for each image and group. The left matrix is the group's
 * weights. The right one has a row for each channel and tap, and a column for each output pixel,
 * and is unfolded from the image a piece at a time. */
#include "kernels/builtin/drivers/depthwise.h"
#include "kernels/builtin/drivers/product.h"

typedef struct {
    kv_window_axis down, across;
    int64_t channels;             /* in a group */
    int64_t top, bottom;          /* the output's first and last rows in the patch */
    int64_t plane, tap_y, tap_x;  /* of the row to unfold; `plane` counts all images' channels */
    int64_t held_first, held_end; /* the image's elements that `held` has */
    const char *held;
    _Alignas(64) uint64_t line[KV_PATCH_COLUMNS];
} unfolding;

/* Where a result's tap lies: outside the axis if that is padding. */
static int64_t source_of(const kv_window_axis *axis, int64_t result, int64_t tap) {
    return result * axis->stride + tap * axis->dilation - axis->padding;
}

/* How many results have this tap before `place`. */
static int64_t results_before(const kv_window_axis *axis, int64_t tap, int64_t place) {
    int64_t distance = kv_max(place - source_of(axis, 0, tap), 0);
    return kv_min(axis->stride == 1 ? distance : kv_divide_up(distance, axis->stride),
                  axis->results);
}

KV_INLINE void copy_spaced(char *restrict to, const char *restrict from, int64_t step,
                           int64_t count, size_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * size, from + (size_t)(i * step) * size, size);
}

/* The usual steps are constants, so that their loops vectorise. */
KV_INLINE void copy_lanes(char *to, const char *from, int64_t step, int64_t count, size_t size) {
    if (step == 1)
        memcpy(to, from, (size_t)count * size);
    else if (size == 8)
        copy_spaced(to, from, step, count, 8);
    else if (step == 2)
        copy_spaced(to, from, 2, count, 4);
    else
        copy_spaced(to, from, step, count, 4);
}

/* The end of the image's elements that the patch needs of this plane. */
static int64_t end_of_pixels(const unfolding *u) {
    const kv_window_axis *down = &u->down;
    int64_t rows = kv_min(source_of(down, u->bottom, down->taps - 1) + 1, down->length);
    return (u->plane * down->length + rows) * u->across.length;
}

/* Reads on from `first`, to serve later rows and taps. */
static void hold_pixels(unfolding *u, kv_operand *image, int64_t first) {
    int64_t count = kv_min(KV_CHUNK, end_of_pixels(u) - first);
    u->held = kv_operand_read(image, first, count);
    u->held_first = first;
    u->held_end = first + count;
    kv_view_prefetch(&image->view, first + u->down.length * u->across.length, count);
}

/* Copies `count` pixels that lie a stride apart. */
KV_INLINE void copy_pixels(unfolding *u, kv_operand *image, int64_t first, int64_t count,
                           char *to) {
    int64_t step = u->across.stride;
    size_t size = image->lane_size;
    for (int64_t run; count > 0; count -= run, first += run * step, to += (size_t)run * size) {
        if (first < u->held_first || first >= u->held_end)
            hold_pixels(u, image, first);
        int64_t held = u->held_end - first;
        run = (count - 1) * step < held ? count : kv_divide_up(held, step);
        copy_lanes(to, u->held + (size_t)(first - u->held_first) * size, step, run, size);
    }
}

/* Counts from row to row, as dividing would cost as much as the copying. */
static void move_to(unfolding *u, kv_row_piece piece) {
    if (piece.row == 0) {
        u->top = piece.first / u->across.results;
        u->bottom = (piece.first + piece.count - 1) / u->across.results;
        u->plane = piece.batch * u->channels;
        u->tap_y = u->tap_x = 0;
    } else if (++u->tap_x == u->across.taps) {
        u->tap_x = 0;
        u->tap_y = u->tap_y + 1 < u->down.taps ? u->tap_y + 1 : 0;
        u->plane += u->tap_y == 0;
    }
}

/* The image's element that a result has at this tap, were there no edges. */
static int64_t pixel_of(const unfolding *u, int64_t y, int64_t x) {
    int64_t row = u->plane * u->down.length + source_of(&u->down, y, u->tap_y);
    return row * u->across.length + source_of(&u->across, x, u->tap_x);
}

/* Only the results from `left` up to `right` in each row have this tap inside the image. */
static void unfold_by_rows(unfolding *u, kv_operand *image, kv_row_piece piece, int64_t left,
                           int64_t right) {
    for (int64_t y = u->top; y <= u->bottom; y++) {
        int64_t source_y = source_of(&u->down, y, u->tap_y),
                start = y * u->across.results - piece.first;
        int64_t x = kv_max(left, -start), end = kv_min(right, piece.count - start);
        if (source_y >= 0 && source_y < u->down.length && x < end)
            copy_pixels(u, image, pixel_of(u, y, x), end - x,
                        (char *)u->line + (size_t)(start + x) * image->lane_size);
    }
}

static void clear_columns(unfolding *u, size_t lane_size, kv_row_piece piece, int64_t x,
                          int64_t end) {
    for (int64_t width = u->across.results; x < end; x++)
        for (int64_t at = u->top * width + x - piece.first; at < piece.count; at += width)
            if (at >= 0)
                kv_set_lane(u->line, lane_size, at, 0);
}

/* With strides of 1 and rows as long as the image's, the piece is one run of the plane, save for
 * the columns that wrap around its edges. */
static void unfold_at_once(unfolding *u, kv_operand *image, kv_row_piece piece, int64_t left,
                           int64_t right) {
    int64_t start = pixel_of(u, 0, 0) + piece.first;
    int64_t first = kv_max(start, u->plane * u->down.length * u->across.length);
    int64_t end = kv_min(start + piece.count, end_of_pixels(u));
    if (first < end)
        copy_pixels(u, image, first, end - first,
                    (char *)u->line + (size_t)(first - start) * image->lane_size);
    clear_columns(u, image->lane_size, piece, 0, left);
    clear_columns(u, image->lane_size, piece, right, u->across.results);
}

static const void *unfold_row(void *context, kv_operand *image, kv_row_piece piece) {
    unfolding *u = context;
    const kv_window_axis *across = &u->across;
    move_to(u, piece);
    int64_t left = results_before(across, u->tap_x, 0);
    int64_t right = results_before(across, u->tap_x, across->length);
    memset(u->line, 0, (size_t)kv_round_up(piece.count, KV_GROUP) * image->lane_size);
    if (u->down.stride == 1 && across->stride == 1 && across->results == across->length)
        unfold_at_once(u, image, piece, left, right);
    else
        unfold_by_rows(u, image, piece, left, right);
    return u->line;
}

static kv_window_axis axis_of(const kv_kernel_task *task, int axis, const char *stride,
                              const char *padding, const char *dilation) {
    const keval_call *call = task->call;
    return (kv_window_axis){
        call->inputs[0].shape[axis],          call->inputs[1].shape[axis],
        call->outputs->shape[axis],           kv_task_param(task, stride).integer,
        kv_task_param(task, padding).integer, kv_task_param(task, dilation).integer};
}

/* The same tensor for each image. */
static kv_factor repeated(const DLTensor *tensor, int64_t images) {
    kv_layout own = kv_tensor_layout(tensor);
    kv_shape shape = {1, {images}};
    for (int axis = 0; axis < tensor->ndim; axis++)
        shape.extents[shape.rank++] = tensor->shape[axis];
    return (kv_factor){tensor, kv_layout_broadcast(&own, &shape)};
}

static kv_product product_of(const kv_kernel_task *task) {
    const keval_call *call = task->call;
    const int64_t *weight = call->inputs[1].shape, *output = call->outputs->shape;
    int64_t groups = kv_task_param(task, "groups").integer;
    return (kv_product){.batches = output[0] * groups,
                        .rows = output[1] / groups,
                        .columns = output[2] * output[3],
                        .depth = weight[1] * weight[2] * weight[3],
                        .left = repeated(&call->inputs[1], output[0]),
                        .right = {call->inputs, kv_tensor_layout(call->inputs)},
                        .bias = call->input_count > 2 ? repeated(&call->inputs[2], output[0])
                                                      : (kv_factor){0},
                        .unfold = unfold_row};
}

static kv_window window_of(const kv_kernel_task *task) {
    return (kv_window){axis_of(task, 2, "stride_h", "padding_h", "dilation_h"),
                       axis_of(task, 3, "stride_w", "padding_w", "dilation_w")};
}

static int64_t count_parts(const kv_kernel_task *task) {
    kv_window window = window_of(task);
    if (kv_is_depthwise(task->call, &window))
        return kv_depthwise_count_parts(task->call, &window);
    kv_product product = product_of(task);
    return kv_product_count_parts(&product);
}

static int run_part(const kv_kernel_task *task, int64_t part) {
    kv_window window = window_of(task);
    if (kv_is_depthwise(task->call, &window))
        return kv_depthwise_run_part(task, &window, part);
    unfolding u = {window.down, window.across, .channels = task->call->inputs[1].shape[1]};
    kv_product product = product_of(task);
    product.context = &u;
    return kv_product_run_part(task, &product, part);
}

const kv_driver kv_conv2d_driver = {2, 3, kv_choose_shared_lanes, count_parts, run_part};
