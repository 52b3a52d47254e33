/* A convolution in which each result sees one channel. As a matrix product it would spend its time
 * unfolding the image, to use each unfolded element once. */
#pragma once

#include "kernels/builtin/drivers/operand.h"

typedef struct {
    int64_t length, taps, results, stride, padding, dilation;
} kv_window_axis;

typedef struct {
    kv_window_axis down, across;
} kv_window;

/* False if the call is better done as a product. */
bool kv_is_depthwise(const keval_call *call, const kv_window *window);

/* As a driver's. */
int64_t kv_depthwise_count_parts(const keval_call *call, const kv_window *window);
int kv_depthwise_run_part(const kv_kernel_task *task, const kv_window *window, int64_t part);
