/* Convolutions, as PyTorch defines them. */
#include "daemon/ops/models/windows.h"

#define STRIDE(axis, ...)                                                                          \
    KV_WINDOW_PARAM("stride", axis, 1, "The step between windows", __VA_ARGS__)
#define OUTPUT_PADDING(axis, ...)                                                                  \
    KV_WINDOW_PARAM("output_padding", axis, 0, "How many elements the output gains at its end",    \
                    __VA_ARGS__)
#define GROUPS                                                                                     \
    KV_WINDOW_PARAM("groups", "", 1, "How many separate parts the channels form", 1, 1, 1, 2, 1,   \
                    3, 8)

#define SIGNATURE(rank, x, weight)                                                                 \
    {                                                                                              \
        KV_TENSORS(2, {"x", .shape = (x)}, {"weight", .shape = (weight)},                          \
                   {"bias", "o", .dtype = KV_WIDENED}),                                            \
            KV_TENSORS(1, {"y", .dtype = KV_WIDENED}), .usual_rank = (rank)                        \
    }

static const kv_signature conv1d = SIGNATURE(3, "b c w", "o c_group kw"),
                          conv2d = SIGNATURE(4, "b c h w", "o c_group kh kw"),
                          conv3d = SIGNATURE(5, "b c d h w", "o c_group kd kh kw"),
                          conv_transpose2d = SIGNATURE(4, "b c h w", "c o_group kh kw");

KV_WINDOW_CHECK(check_conv1d, &kv_convolution_ops[0])
KV_WINDOW_CHECK(check_conv2d, &kv_convolution_ops[1])
KV_WINDOW_CHECK(check_conv3d, &kv_convolution_ops[2])
KV_WINDOW_CHECK(check_conv_transpose2d, &kv_convolution_ops[3])

#define OVER_TWO_AXES                                                                              \
    STRIDE("_h", 1, 2, 1, 1, 2, 3, 1), STRIDE("_w", 1, 2, 1, 1, 1, 2, 1),                          \
        KV_PADDING("_h", 1, 1, 2, 0, 0, 3, 1), KV_PADDING("_w", 1, 1, 2, 0, 2, 1, 1),              \
        KV_DILATION("_h", 1, 1, 2, 1, 1, 2, 1), KV_DILATION("_w", 1, 1, 2, 1, 3, 1, 1), GROUPS

const kv_op kv_convolution_ops[] = {
    {.name = "conv1d",
     .meaning = "Cross-correlation over one axis, plus an optional bias; c is groups * c_group",
     .signature = &conv1d,
     .dtypes = KV_FLOATS,
     .params = {STRIDE("", 1, 2, 1, 1, 2, 3, 1), KV_PADDING("", 1, 1, 2, 0, 0, 3, 3),
                KV_DILATION("", 1, 1, 2, 1, 3, 2, 1), GROUPS},
     .check_params = check_conv1d,
     .steps = KV_STEP_LIST("y = conv1d(x, weight, bias, stride, padding, dilation, groups)")},
    {.name = "conv2d",
     .meaning = "Cross-correlation over two axes, plus an optional bias; c is groups * c_group",
     .signature = &conv2d,
     .dtypes = KV_FLOATS,
     .params = {OVER_TWO_AXES},
     .check_params = check_conv2d,
     .steps = KV_STEP_LIST("y = conv2d(x, weight, bias, [stride_h, stride_w], "
                           "[padding_h, padding_w], [dilation_h, dilation_w], groups)")},
    {.name = "conv3d",
     .meaning = "Cross-correlation over three axes, plus an optional bias; c is groups * c_group",
     .signature = &conv3d,
     .dtypes = KV_FLOATS,
     .params = {STRIDE("_d", 1, 2, 1, 1, 3, 1, 1), KV_PADDING("_d", 1, 1, 2, 0, 1, 0, 1),
                KV_DILATION("_d", 1, 1, 2, 1, 2, 1, 1), OVER_TWO_AXES},
     .check_params = check_conv3d,
     .steps = KV_STEP_LIST(
         "y = conv3d(x, weight, bias, [stride_d, stride_h, stride_w], "
         "[padding_d, padding_h, padding_w], [dilation_d, dilation_h, dilation_w], groups)")},
    {.name = "conv_transpose2d",
     .meaning = "The transpose of conv2d, plus an optional bias; o is groups * o_group",
     .signature = &conv_transpose2d,
     .dtypes = KV_FLOATS,
     .params = {OVER_TWO_AXES, OUTPUT_PADDING("_h", 0, 1, 1, 0, 0, 2, 0),
                OUTPUT_PADDING("_w", 0, 1, 0, 0, 2, 0, 0)},
     .check_params = check_conv_transpose2d,
     .steps = KV_STEP_LIST(
         "y = conv_transpose2d(x, weight, bias, [stride_h, stride_w], [padding_h, padding_w], "
         "[output_padding_h, output_padding_w], groups, [dilation_h, dilation_w])")},
    {0}};
