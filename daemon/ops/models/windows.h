/* What convolutions and pools share. Each spatial axis has params of its own, and PyTorch's name is
 * an alias of them all. */
#pragma once

#include "daemon/ops/models/models.h"

#define KV_WINDOW_PARAM(name, axis, usual, meaning, ...)                                           \
    {                                                                                              \
        name axis, sizeof axis > 1 ? name : NULL, KV_PARAM_INTEGER, usual, meaning,                \
            KV_POINTS(__VA_ARGS__)                                                                 \
    }
#define KV_PADDING(axis, ...)                                                                      \
    KV_WINDOW_PARAM("padding", axis, 0, "How many elements are added at each end", __VA_ARGS__)
#define KV_DILATION(axis, ...)                                                                     \
    KV_WINDOW_PARAM("dilation", axis, 1, "The step within a window", __VA_ARGS__)

bool kv_check_window_params(const kv_op *op, const kv_number *params, kv_error *error);

/* Defines `name` as an op's check_params. */
#define KV_WINDOW_CHECK(name, op)                                                                  \
    static bool name(const kv_number *params, kv_dtype dtype, kv_error *error) {                   \
        (void)dtype;                                                                               \
        return kv_check_window_params(op, params, error);                                          \
    }
