/* Pools, as PyTorch defines them. */
#include "daemon/ops/models/windows.h"

#define SIZE(axis, ...) KV_WINDOW_PARAM("kernel_size", axis, 2, "A window's length", __VA_ARGS__)
#define STRIDE(axis, ...)                                                                          \
    KV_WINDOW_PARAM("stride", axis, 0, "The step between windows; 0 means their length",           \
                    __VA_ARGS__)
#define CEIL_MODE                                                                                  \
    {                                                                                              \
        "ceil_mode", NULL, KV_PARAM_BOOLEAN, 0, "Whether a last window may overhang the padding",  \
            KV_POINTS(0, 0, 1, 0, 1, 1, 0)                                                         \
    }
#define COUNT_INCLUDE_PAD                                                                          \
    {                                                                                              \
        "count_include_pad", NULL, KV_PARAM_BOOLEAN, 1,                                            \
            "Whether the padding counts towards the divisor", KV_POINTS(1, 0, 1, 1, 0, 1, 0)       \
    }

/* Each axis's settings. The first few are those of everyday models. */
#define ALONG_D                                                                                    \
    SIZE("_d", 3, 3, 2, 1, 2, 3, 2), STRIDE("_d", 2, 1, 0, 1, 1, 3, 2),                            \
        KV_PADDING("_d", 1, 1, 0, 0, 1, 0, 0)
#define ALONG_H                                                                                    \
    SIZE("_h", 3, 3, 2, 3, 3, 4, 7), STRIDE("_h", 2, 1, 0, 1, 2, 3, 4),                            \
        KV_PADDING("_h", 1, 1, 0, 0, 1, 2, 3)
#define ALONG_W(axis)                                                                              \
    SIZE(axis, 3, 3, 2, 2, 5, 2, 3), STRIDE(axis, 2, 1, 0, 3, 3, 2, 1),                            \
        KV_PADDING(axis, 1, 1, 0, 0, 2, 1, 0)
#define DILATION_D KV_DILATION("_d", 1, 1, 1, 1, 1, 2, 1)
#define DILATION_H KV_DILATION("_h", 1, 1, 1, 2, 1, 1, 1)
#define DILATION_W(axis) KV_DILATION(axis, 1, 1, 1, 3, 1, 1, 2)

#define RESULTS(axis, ...)                                                                         \
    KV_WINDOW_PARAM("output_size", axis, 1, "The output's length", __VA_ARGS__)
#define RESULTS_D RESULTS("_d", 2, 4, 3, 1, 2)
#define RESULTS_H RESULTS("_h", 2, 7, 5, 4, 1)
#define RESULTS_W(axis) RESULTS(axis, 2, 7, 3, 16, 6)

#define SIGNATURE(rank, x)                                                                         \
    {                                                                                              \
        KV_TENSORS(1, {"x", .shape = (x)}), KV_TENSORS(1, {"y", .dtype = KV_WIDENED}),             \
            .usual_rank = (rank)                                                                   \
    }
static const kv_signature line = SIGNATURE(3, "b c w"), plane = SIGNATURE(4, "b c h w"),
                          volume = SIGNATURE(5, "b c d h w");

KV_WINDOW_CHECK(check_max1d, &kv_pool_ops[0])
KV_WINDOW_CHECK(check_max2d, &kv_pool_ops[1])
KV_WINDOW_CHECK(check_max3d, &kv_pool_ops[2])
KV_WINDOW_CHECK(check_avg1d, &kv_pool_ops[3])
KV_WINDOW_CHECK(check_avg2d, &kv_pool_ops[4])
KV_WINDOW_CHECK(check_avg3d, &kv_pool_ops[5])
KV_WINDOW_CHECK(check_adaptive1d, &kv_pool_ops[6])
KV_WINDOW_CHECK(check_adaptive2d, &kv_pool_ops[7])
KV_WINDOW_CHECK(check_adaptive3d, &kv_pool_ops[8])

#define POOL(op, what, tensors, check)                                                             \
    .name = (op), .meaning = (what), .signature = &(tensors), .dtypes = KV_FLOATS,                 \
    .check_params = (check)
#define GREATEST "The greatest element of each window"
#define MEAN "The mean of each window"
#define ADAPTIVE                                                                                   \
    ", where window i of n runs from floor(i * length / n) up to ceil((i + 1) * length / n)"

#define STEP_ALONG(axis)                                                                           \
    "step" axis " = where(stride" axis " == 0, kernel_size" axis ", stride" axis ")"
#define PLANE "x, [kernel_size_h, kernel_size_w], [step_h, step_w], [padding_h, padding_w]"
#define VOLUME                                                                                     \
    "x, [kernel_size_d, kernel_size_h, kernel_size_w], [step_d, step_h, step_w], "                 \
    "[padding_d, padding_h, padding_w]"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): the steps are joined from parts
const kv_op kv_pool_ops[] = {
    {POOL("max_pool1d", GREATEST, line, check_max1d),
     .params = {ALONG_W(""), DILATION_W(""), CEIL_MODE},
     .steps = KV_STEP_LIST(STEP_ALONG(""),
                           "y = max_pool1d(x, kernel_size, step, padding, dilation, ceil_mode)")},
    {POOL("max_pool2d", GREATEST, plane, check_max2d),
     .params = {ALONG_H, DILATION_H, ALONG_W("_w"), DILATION_W("_w"), CEIL_MODE},
     .steps = KV_STEP_LIST(STEP_ALONG("_h"), STEP_ALONG("_w"),
                           "y = max_pool2d(" PLANE ", [dilation_h, dilation_w], ceil_mode)")},
    {POOL("max_pool3d", GREATEST, volume, check_max3d),
     .params = {ALONG_D, DILATION_D, ALONG_H, DILATION_H, ALONG_W("_w"), DILATION_W("_w"),
                CEIL_MODE},
     .steps = KV_STEP_LIST(STEP_ALONG("_d"), STEP_ALONG("_h"), STEP_ALONG("_w"),
                           "y = max_pool3d(" VOLUME
                           ", [dilation_d, dilation_h, dilation_w], ceil_mode)")},
    {POOL("avg_pool1d", MEAN, line, check_avg1d),
     .params = {ALONG_W(""), CEIL_MODE, COUNT_INCLUDE_PAD},
     .steps = KV_STEP_LIST(
         STEP_ALONG(""),
         "y = avg_pool1d(x, kernel_size, step, padding, ceil_mode, count_include_pad)")},
    {POOL("avg_pool2d", MEAN, plane, check_avg2d),
     .params = {ALONG_H, ALONG_W("_w"), CEIL_MODE, COUNT_INCLUDE_PAD},
     .steps = KV_STEP_LIST(STEP_ALONG("_h"), STEP_ALONG("_w"),
                           "y = avg_pool2d(" PLANE ", ceil_mode, count_include_pad)")},
    {POOL("avg_pool3d", MEAN, volume, check_avg3d),
     .params = {ALONG_D, ALONG_H, ALONG_W("_w"), CEIL_MODE, COUNT_INCLUDE_PAD},
     .steps = KV_STEP_LIST(STEP_ALONG("_d"), STEP_ALONG("_h"), STEP_ALONG("_w"),
                           "y = avg_pool3d(" VOLUME ", ceil_mode, count_include_pad)")},
    {POOL("adaptive_max_pool1d", GREATEST ADAPTIVE, line, check_adaptive1d),
     .params = {RESULTS_W("")}, .steps = KV_STEP_LIST("y = adaptive_max_pool1d(x, output_size)")},
    {POOL("adaptive_max_pool2d", GREATEST ADAPTIVE, plane, check_adaptive2d),
     .params = {RESULTS_H, RESULTS_W("_w")},
     .steps = KV_STEP_LIST("y = adaptive_max_pool2d(x, [output_size_h, output_size_w])")},
    {POOL("adaptive_max_pool3d", GREATEST ADAPTIVE, volume, check_adaptive3d),
     .params = {RESULTS_D, RESULTS_H, RESULTS_W("_w")},
     .steps =
         KV_STEP_LIST("y = adaptive_max_pool3d(x, [output_size_d, output_size_h, output_size_w])")},
    {POOL("adaptive_avg_pool1d", MEAN ADAPTIVE, line, check_adaptive1d), .params = {RESULTS_W("")},
     .steps = KV_STEP_LIST("y = adaptive_avg_pool(x, [output_size])")},
    {POOL("adaptive_avg_pool2d", MEAN ADAPTIVE, plane, check_adaptive2d),
     .params = {RESULTS_H, RESULTS_W("_w")},
     .steps = KV_STEP_LIST("y = adaptive_avg_pool(x, [output_size_h, output_size_w])")},
    {POOL("adaptive_avg_pool3d", MEAN ADAPTIVE, volume, check_adaptive3d),
     .params = {RESULTS_D, RESULTS_H, RESULTS_W("_w")},
     .steps =
         KV_STEP_LIST("y = adaptive_avg_pool(x, [output_size_d, output_size_h, output_size_w])")},
    {0}};
// NOLINTEND(bugprone-suspicious-missing-comma)
