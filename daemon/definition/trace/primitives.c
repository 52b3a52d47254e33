#include "daemon/definition/trace/primitives.h"

/* Where sound kernels use a formula that cancels, such as gelu's 1 + erf, it is spelt that way
 * here, so that its limit allows for that. */
const kv_primitive kv_primitives[] = {
    /* Numbers, shapes and dtypes. */
    {"cast(x, dtype)", "astype to type", .build = kv_build_cast},
    {"float32(x)", "float", .build = kv_build_cast, .variant = KV_FLOAT32},
    {"float64(x)", "double", .build = kv_build_cast, .variant = KV_FLOAT64},
    {"float16(x)", "half", .build = kv_build_cast, .variant = KV_FLOAT16},
    {"bfloat16(x)", .build = kv_build_cast, .variant = KV_BFLOAT16},
    {"int64(x)", "long", .build = kv_build_cast, .variant = KV_INT64},
    {"int32(x)", "int", .build = kv_build_cast, .variant = KV_INT32},
    {"bool(x)", .formula = "x != 0"},
    {"type_as(x, other)", .formula = "cast(x, dtype(other))"},
    {"shape(x, axis=None)", "size", .build = kv_build_shape},
    {"dtype(x)", .build = kv_build_dtype},
    {"ndim(x)", "dim", .formula = "len(shape(x))"},
    {"len(x)", .build = kv_build_length},
    {"count(x, axis=None)", "numel", .build = kv_build_count},
    {"default(x, otherwise)", .build = kv_build_default},
    {"require(condition)", .build = kv_build_require},
    {"tensor(values, dtype=None)", "array asarray as_tensor", .build = kv_build_tensor},
    {"arange(start, stop=None, step=1, dtype=None)", "iota", .build = kv_build_arange},
    {"linspace(start, stop, steps)",
     .formula = "start + arange(steps) * ((stop - start) / max(steps - 1, 1))"},
    {"eye(n, m=None)", .formula = "where(arange(n)[:, None] == arange(default(m, n)), 1.0, 0.0)"},
    {"full(shape, value, dtype=None)", .build = kv_build_full},
    {"zeros(shape, dtype=None)", .formula = "full(shape, 0.0, dtype)"},
    {"ones(shape, dtype=None)", .formula = "full(shape, 1.0, dtype)"},
    {"full_like(x, value)", .formula = "full(shape(x), value, dtype(x))"},
    {"zeros_like(x)", .formula = "full_like(x, 0)"},
    {"ones_like(x)", .formula = "full_like(x, 1)"},
    {"copy(x)", "clone contiguous", .formula = "x"},

    /* Gradients. */
    {"with_gradient(x, of)", .build = kv_build_with_gradient},
    {"detach(x)", "stop_gradient", .formula = "with_gradient(x, None)"},
    {"step(a, b, tie=0.5)", .build = kv_build_step},

    /* Elementwise. */
    {"where(condition, a, b)", .build = kv_build_where},
    {"add(a, b)", .build = kv_build_add},
    {"pow(a, b)", "power pow_scalar", .build = kv_build_pow},
    {"gt(a, b)", "greater", .formula = "b < a"},
    {"ge(a, b)", "greater_equal", .formula = "b <= a"},
    {"ne(a, b)", "not_equal", .formula = "~(a == b)"},
    {"logical_not(x)", .formula = "x == 0"},
    {"logical_and(a, b)", .formula = "(a != 0) & (b != 0)"},
    {"logical_or(a, b)", .formula = "(a != 0) | (b != 0)"},
    {"logical_xor(a, b)", .formula = "(a != 0) ^ (b != 0)"},
    {"isinf(x)", .formula = "abs(x) == inf"},
    {"left_shift(a, b)", "bitwise_left_shift", .build = kv_build_shift, .variant = 1},
    {"right_shift(a, b)", "bitwise_right_shift", .build = kv_build_shift, .variant = -1},
    {"square(x)", .formula = "x * x"},
    {"reciprocal(x)", .formula = "1 / x"},
    {"clamp(x, min=None, max=None)", "clip",
     .formula =
         "t = where(min == None, x, maximum(x, min)); where(max == None, t, minimum(t, max))"},
    {"clamp_min(x, min)", .formula = "maximum(x, min)"},
    {"clamp_max(x, max)", .formula = "minimum(x, max)"},
    {"logaddexp(a, b)", .formula = "maximum(a, b) + log(1 + exp(-abs(a - b)))"},
    {"masked_fill(x, mask, value)", .formula = "where(mask, value, x)"},
    {"lerp(a, b, weight)", .formula = "a + weight * (b - a)"},
    {"relu(x)", .formula = "maximum(x, 0)"},
    {"relu6(x)", .formula = "clamp(x, 0, 6)"},
    {"leaky_relu(x, negative_slope=0.01)",
     .formula = "maximum(x, 0) + negative_slope * minimum(x, 0)"},
    {"prelu(x, weight)", .formula =
                             "axis = min(ndim(x) - 1, 1);"
                             "moveaxis(leaky_relu(moveaxis(x, axis, -1), weight), -1, axis)"},
    {"glu(x, axis=-1)", .formula = "a, b = split(x, 2, axis); a * sigmoid(b)"},
    {"softsign(x)", .formula = "x / (1 + abs(x))"},
    {"elu(x, alpha=1)", .formula = "where(x > 0, x, alpha * (exp(minimum(x, 0)) - 1))"},
    {"selu(x)", .formula = "1.0507009873554805 * elu(x, 1.6732632423543772)"},
    {"silu(x)", "swish", .formula = "x * sigmoid(x)"},
    {"gelu(x, approximate='none')",
     .formula = "where(approximate == 'tanh', gelu_tanh(x), x * 0.5 * (1 + erf(x * sqrt(0.5))))"},
    {"gelu_tanh(x)", .formula = "x * 0.5 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x * x * x)))"},
    {"softplus(x, beta=1, threshold=20)",
     .formula =
         "t = x * beta; where(t > threshold, x, (maximum(t, 0) + log(1 + exp(-abs(t)))) / beta)"},
    {"log_sigmoid(x)", "logsigmoid", .formula = "minimum(x, 0) - log(1 + exp(-abs(x)))"},
    {"mish(x)", .formula = "x * tanh(softplus(x))"},
    {"hardtanh(x, min=-1, max=1)", .formula = "clamp(x, min, max)"},
    {"hardsigmoid(x)", .formula = "clamp(x + 3, 0, 6) / 6"},
    {"hardswish(x)", .formula = "x * hardsigmoid(x)"},

    /* Views and copies. */
    {"index(x, subscripts)", .build = kv_build_index, .gathers = true},
    {"reshape(x, shape)", "view", .build = kv_build_reshape, .gathers = true},
    {"flatten(x, start=0, end=-1)", "ravel", .build = kv_build_flatten},
    {"unflatten(x, axis, sizes)",
     .formula = "s = shape(x); reshape(x, s[:axis] + sizes + s[axis:][1:])"},
    {"reshape_as(x, other)", "view_as", .formula = "reshape(x, shape(other))", .keeps_dtype = true},
    {"transpose(x, axes)", "T t", .build = kv_build_transpose, .gathers = true},
    {"permute(x, axes)", .build = kv_build_transpose, .variant = 1, .gathers = true},
    {"swapaxes(x, a, b)", .formula = "transpose(x, a, b)"},
    {"mT(x)", "matrix_transpose", .formula = "transpose(x, -1, -2)"},
    {"moveaxis(x, source, destination)", "movedim", .build = kv_build_moveaxis},
    {"expand_dims(x, axis)", "unsqueeze", .build = kv_build_expand_dims},
    {"squeeze(x, axis=None)", .build = kv_build_squeeze},
    {"broadcast_to(x, shape)", "expand", .build = kv_build_broadcast_to, .gathers = true},
    {"expand_as(x, other)", .formula = "broadcast_to(x, shape(other))", .keeps_dtype = true},
    {"flip(x, axis=None)", .build = kv_build_flip},
    {"unfold(x, axis, size, step=1, dilation=1)", .build = kv_build_unfold},
    {"diagonal(x, offset=0, axis1=0, axis2=1)", .build = kv_build_diagonal},
    {"repeat(x, repeats, axis)", "repeat_interleave", .build = kv_build_repeat},
    {"tile(x, repeats)", .build = kv_build_tile, .gathers = true},
    {"concat(tensors, axis=0)", "concatenate cat", .build = kv_build_concat},
    {"stack(tensors, axis=0)", .build = kv_build_concat, .variant = 1},
    {"split(x, sections, axis=0)", "chunk", .build = kv_build_split},
    {"unbind(x, axis=0)", "unstack", .build = kv_build_unbind},
    {"pad(x, widths, value=0, mode='constant')", .build = kv_build_pad},
    {"roll(x, shift, axis)",
     .formula = "n = shape(x, axis); take(x, (arange(n) - shift) % n, axis)"},
    {"tril(x, k=0)",
     .formula =
         "where(arange(shape(x, -1)) <= arange(shape(x, -2))[:, None] + k, x, zeros_like(x))"},
    {"triu(x, k=0)",
     .formula =
         "where(arange(shape(x, -1)) >= arange(shape(x, -2))[:, None] + k, x, zeros_like(x))"},

    /* Gathers and scatters. */
    {"take(x, indices, axis=0)", .build = kv_build_take},
    {"index_select(x, axis, indices)", .formula = "take(x, indices, axis)"},
    {"embedding(indices, weight)", .formula = "take(weight, indices, 0)"},
    {"gather(x, axis, indices)", .build = kv_build_gather},
    {"take_along_axis(x, indices, axis)", "take_along_dim", .formula = "gather(x, axis, indices)"},
    {"one_hot(indices, classes)", .formula = "int64(indices[..., None] == arange(classes))"},
    {"scatter_add(x, axis, indices, source)", .build = kv_build_scatter_add},
    {"index_add(x, axis, indices, source)", .build = kv_build_index_add},
    {"scatter(x, axis, indices, source)",
     .formula = "hits = scatter_add(full(shape(x), 0, int64), axis, indices, 1);"
                "placed = scatter_add(zeros_like(x), axis, indices, source);"
                "where(hits == 0, x, where(hits == 1, placed, full_like(x, nan)))",
     .keeps_dtype = true},

    /* Reductions, scans and norms. */
    {"sum(x, axis=None, keepdims=false)", .build = kv_build_reduce, .variant = KV_ROW_SUM},
    {"prod(x, axis=None, keepdims=false)", .build = kv_build_reduce, .variant = KV_ROW_PRODUCT},
    {"squared_deviations(x, axis=None, keepdims=false)", .build = kv_build_reduce,
     .variant = KV_ROW_SCATTER},
    {"mean(x, axis=None, keepdims=false)", .formula = "sum(x, axis, keepdims) / count(x, axis)"},
    {"var(x, axis=None, keepdims=false, correction=1)",
     .formula = "squared_deviations(x, axis, keepdims) / max(count(x, axis) - correction, 0)"},
    {"std(x, axis=None, keepdims=false, correction=1)",
     .formula = "sqrt(var(x, axis, keepdims, correction))"},
    {"var_mean(x, axis=None, keepdims=false, correction=1)",
     .formula = "[var(x, axis, keepdims, correction), mean(x, axis, keepdims)]"},
    {"norm(x, ord=2, axis=None, keepdims=false)", "vector_norm",
     .formula = "where(ord == inf, amax(abs(x), axis, keepdims),"
                " where(ord == -inf, amin(abs(x), axis, keepdims),"
                " where(ord == 0, cast(sum(x != 0, axis, keepdims), dtype(x)),"
                " sum(abs(x) ** ord, axis, keepdims) ** (1 / ord))))"},
    {"normalize(x, ord=2, axis=1, eps=1e-12)",
     .formula = "x / maximum(norm(x, ord, axis, true), eps)"},
    {"amax(x, axis=None, keepdims=false)", .build = kv_build_extreme, .variant = 1},
    {"amin(x, axis=None, keepdims=false)", .build = kv_build_extreme, .variant = -1},
    {"aminmax(x, axis=None, keepdims=false)",
     .formula = "[amin(x, axis, keepdims), amax(x, axis, keepdims)]"},
    {"argmax(x, axis=None, keepdims=false)", .build = kv_build_arg_extreme, .variant = 1},
    {"argmin(x, axis=None, keepdims=false)", .build = kv_build_arg_extreme, .variant = -1},
    {"max(x, axis=None, keepdims=false)", .build = kv_build_max, .variant = 1},
    {"min(x, axis=None, keepdims=false)", .build = kv_build_max, .variant = -1},
    {"any(x, axis=None, keepdims=false)", .formula = "sum(x != 0, axis, keepdims) > 0"},
    {"all(x, axis=None, keepdims=false)", .formula = "sum(x == 0, axis, keepdims) == 0"},
    {"topk(x, k, axis=-1, largest=true, sorted=true)", .build = kv_build_topk},
    {"sort(x, axis=-1, descending=false, stable=false)",
     .formula = "topk(x, shape(x, axis), axis, descending)", .stands_for_first = true},
    {"argsort(x, axis=-1, descending=false, stable=false)",
     .formula = "topk(x, shape(x, axis), axis, descending)[1]"},
    {"cumsum(x, axis=-1, dtype=None)", .build = kv_build_along, .variant = KV_ROW_RUNNING_SUM},
    {"cumprod(x, axis=-1, dtype=None)", .build = kv_build_along, .variant = KV_ROW_RUNNING_PRODUCT},
    {"softmax(x, axis=-1, dtype=None)", .build = kv_build_along, .variant = KV_ROW_SOFTMAX},
    {"logsumexp(x, axis=None, keepdims=false)",
     .formula =
         "top = amax(x, axis, true); y = cast(top + log(sum(exp(x - top), axis, true)), dtype(x));"
         "y = with_gradient(y, sum(detach(exp(x - y)) * x, axis, true)); where(keepdims, y, "
         "squeeze(y, axis))"},
    {"log_softmax(x, axis=-1, sum_dtype=None)",
     .formula = "top = amax(x, axis, true); total = sum(exp(x - top), axis, true);"
                "held = default(sum_dtype, dtype(total));"
                "y = cast(x - (top + cast(log(cast(total, held)), held)), dtype(x));"
                "with_gradient(y, x - sum(detach(exp(y)) * x, axis, true))"},
    {"layer_norm(x, weight=None, bias=None, eps=1e-5, axis=-1)",
     .formula = "centre = mean(x, axis, true); rstd = rsqrt(var(x, axis, true, 0) + eps);"
                "[(x - centre) * rstd * default(weight, 1) + default(bias, 0), centre, rstd]",
     .keeps_dtype = true, .stands_for_first = true},
    {"rms_norm(x, weight=None, eps=1e-6, axis=-1)",
     .formula = "rstd = rsqrt(mean(x * x, axis, true) + eps);"
                "[cast(x * rstd, dtype(x)) * default(weight, 1), rstd]",
     .keeps_dtype = true, .stands_for_first = true},
    {"group_norm(x, groups, weight=None, bias=None, eps=1e-5)",
     .formula = "g = unflatten(x, 1, [groups, shape(x, 1) // groups]);"
                "t = moveaxis(reshape(layer_norm(flatten(g, 2), eps=eps), shape(x)), 1, -1);"
                "moveaxis(t * default(weight, 1) + default(bias, 0), -1, 1)",
     .keeps_dtype = true},
    {"instance_norm(x, weight=None, bias=None, eps=1e-5)",
     .formula = "group_norm(x, shape(x, 1), weight, bias, eps)", .keeps_dtype = true},
    {"batch_norm(x, running_mean=None, running_var=None, weight=None, bias=None, training=false, "
     "momentum=0.1, eps=1e-5)",
     .formula = "t = moveaxis(x, 1, -1); rows = flatten(t, 0, -2);"
                "centre = where(training | (running_mean == None), mean(rows, 0), running_mean);"
                "v = where(training | (running_var == None), var(rows, 0, false, 0), running_var);"
                "scale = rsqrt(v + eps) * default(weight, 1);"
                "moveaxis(t * scale + (default(bias, 0) - centre * scale), -1, 1)",
     .keeps_dtype = true},

    /* Products and windows. */
    {"matmul(a, b)", "mm bmm dot", .build = kv_build_matmul},
    {"einsum(equation, operands)", .build = kv_build_einsum, .gathers = true},
    {"outer(a, b)", .formula = "a[:, None] * b"},
    {"linear(x, weight, bias=None)", .formula = "cast(x @ mT(weight), dtype(x)) + default(bias, 0)",
     .keeps_dtype = true},
#define CONV "(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)"
    {"conv1d" CONV, .build = kv_build_conv, .variant = 1},
    {"conv2d" CONV, .build = kv_build_conv, .variant = 2},
    {"conv3d" CONV, .build = kv_build_conv, .variant = 3},
#define TRANSPOSED                                                                                 \
    "(x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)"
    {"conv_transpose1d" TRANSPOSED, .build = kv_build_conv_transpose, .variant = 1},
    {"conv_transpose2d" TRANSPOSED, .build = kv_build_conv_transpose, .variant = 2},
    {"conv_transpose3d" TRANSPOSED, .build = kv_build_conv_transpose, .variant = 3},
#define MAX_POOL "(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=false)"
    {"max_pool1d" MAX_POOL, .build = kv_build_max_pool, .variant = 1},
    {"max_pool2d" MAX_POOL, .build = kv_build_max_pool, .variant = 2},
    {"max_pool3d" MAX_POOL, .build = kv_build_max_pool, .variant = 3},
#define AVG_POOL "(x, kernel_size, stride=None, padding=0, ceil_mode=false, count_include_pad=true)"
    {"avg_pool1d" AVG_POOL, .build = kv_build_avg_pool, .variant = 1},
    {"avg_pool2d" AVG_POOL, .build = kv_build_avg_pool, .variant = 2},
    {"avg_pool3d" AVG_POOL, .build = kv_build_avg_pool, .variant = 3},
    {"adaptive_avg_pool(x, output_size)", .build = kv_build_adaptive_pool},
    {"adaptive_avg_pool1d(x, output_size)", .build = kv_build_adaptive_pool, .variant = 1},
    {"adaptive_avg_pool2d(x, output_size)", .build = kv_build_adaptive_pool, .variant = 2},
    {"adaptive_avg_pool3d(x, output_size)", .build = kv_build_adaptive_pool, .variant = 3},
    {"adaptive_max_pool1d(x, output_size)", .build = kv_build_adaptive_pool, .variant = -1},
    {"adaptive_max_pool2d(x, output_size)", .build = kv_build_adaptive_pool, .variant = -2},
    {"adaptive_max_pool3d(x, output_size)", .build = kv_build_adaptive_pool, .variant = -3},
    {"resize(x, axis, size, linear=false, align_corners=false)",
     .formula =
         "n = shape(x, axis); size = int(size); i = arange(size); t = moveaxis(x, axis, -1);"
         "over = where(align_corners, max(size - 1, 1), 2 * size);"
         "at = where(align_corners, i * (n - 1), maximum((2 * i + 1) * n - size, 0));"
         "low = at // over; w = at / over - low;"
         "moveaxis(where(linear, t[..., low] * (1 - w) + t[..., minimum(low + 1, n - 1)] * w,"
         " t[..., i * n // size]), -1, axis)"},
    {"interpolate(x, size=None, scale_factor=None, mode='nearest', align_corners=false)",
     .build = kv_build_interpolate},
    {0}};
