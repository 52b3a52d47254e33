/* The primitives that are written in C. Each takes its arguments in the order of its usage. */
#pragma once

#include "daemon/definition/trace/build.h"

typedef kv_value kv_builder(kv_tracer *tracer, const kv_value *args, int variant);

/* basics.c */
kv_builder kv_build_cast, kv_build_where, kv_build_add, kv_build_pow, kv_build_default,
    kv_build_require, kv_build_shape, kv_build_dtype, kv_build_length, kv_build_shift,
    kv_build_tensor, kv_build_count, kv_build_arange, kv_build_full;

/* views.c */
kv_builder kv_build_reshape, kv_build_flatten, kv_build_transpose, kv_build_moveaxis,
    kv_build_expand_dims, kv_build_squeeze, kv_build_broadcast_to, kv_build_flip, kv_build_unfold,
    kv_build_diagonal, kv_build_repeat, kv_build_tile, kv_build_concat, kv_build_split,
    kv_build_unbind, kv_build_pad;

/* indexing.c */
kv_builder kv_build_index, kv_build_take, kv_build_gather, kv_build_scatter_add, kv_build_index_add;

/* reductions.c. The variants are kv_row_function's, or 1 for the greatest and -1 for the least. */
kv_builder kv_build_reduce, kv_build_along, kv_build_extreme, kv_build_arg_extreme, kv_build_max,
    kv_build_topk;

/* kinks.c */
kv_builder kv_build_step, kv_build_with_gradient;

/* products.c and windows.c. The variants are counts of spatial axes. */
kv_builder kv_build_matmul, kv_build_einsum, kv_build_conv, kv_build_conv_transpose,
    kv_build_max_pool, kv_build_avg_pool, kv_build_adaptive_pool, kv_build_interpolate;
