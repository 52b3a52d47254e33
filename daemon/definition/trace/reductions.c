/* Primitives that work on whole rows. */
#include "daemon/definition/trace/builders.h"
#include "kernels/tensor/bits.h"

#include <inttypes.h>

/* The last `summed` axes make a row. `results` is how many each row gives along a new last axis, or
 * -1 for one and no such axis. */
static kv_term add_rows(kv_tracer *tracer, kv_row_function function, kv_term x, int summed,
                        int64_t results) {
    bool compares = function == KV_ROW_MAXIMUM || function >= KV_ROW_GREATEST;
    bool needs_floats = function == KV_ROW_SOFTMAX || function == KV_ROW_SCATTER;
    kv_dtype dtype = kv_dtypes[x.dtype].is_float ? kv_working_dtype(tracer, x.dtype)
                     : needs_floats              ? kv_accumulator_of(tracer->dtype)
                                                 : KV_INT64;
    if (tracer->drops_last_term && function == KV_ROW_SUM && summed > 0)
        x.view.extents[x.view.rank - 1] -= x.view.extents[x.view.rank - 1] > 0;
    kv_strided row = kv_strided_axes(&x.view, x.view.rank - summed, summed);
    kv_strided shape = kv_strided_axes(&x.view, 0, x.view.rank - summed);
    if (compares && kv_strided_elements(&row) == 0)
        kv_trace_fail(tracer, "an empty axis has no greatest or least element");
    if (kv_strided_elements(&row) > KV_LONGEST_STRIDED_ROW && !kv_strided_is_packed(&row))
        x = kv_copy_term(tracer, x, x.dtype);
    if (results >= 0)
        kv_insert_axis(tracer, &shape, shape.rank, results, 1);
    dtype = function == KV_ROW_GREATEST_AT ? KV_INT64 : compares ? x.dtype : dtype;
    return kv_add_node(tracer, (kv_node){KV_ROWS_NODE,
                                         shape,
                                         1,
                                         {x},
                                         dtype,
                                         .errs = !compares && kv_dtypes[dtype].is_float,
                                         .row_function = function,
                                         .summed_rank = summed});
}

static kv_value reduce(kv_tracer *tracer, kv_row_function function, kv_term x,
                       const kv_value *args) {
    int rank = x.view.rank, summed = 0;
    unsigned axes = kv_as_axes(tracer, args[1], rank);
    for (int axis = 0; axis < rank; axis++)
        if (axes >> axis & 1)
            kv_move_axis(&x.view, axis - summed++, rank - 1);
    kv_term reduced = add_rows(tracer, function, x, summed, -1);
    for (int axis = 0; kv_as_flag(tracer, args[2], "keepdims") && axis < rank; axis++)
        if (axes >> axis & 1)
            kv_insert_axis(tracer, &reduced.view, axis, 1, 0);
    return kv_tensor_value(tracer, reduced);
}

kv_value kv_build_reduce(kv_tracer *tracer, const kv_value *args, int variant) {
    return reduce(tracer, (kv_row_function)variant, kv_as_tensor(tracer, args[0]), args);
}

static kv_term along(kv_tracer *tracer, kv_row_function function, kv_term x, int axis,
                     int64_t results) {
    kv_move_axis(&x.view, axis, x.view.rank - 1);
    kv_term rows = add_rows(tracer, function, x, 1, results);
    kv_move_axis(&rows.view, x.view.rank - 1, axis);
    return rows;
}

kv_value kv_build_along(kv_tracer *tracer, const kv_value *args, int variant) {
    kv_term x = kv_as_tensor(tracer, args[0]);
    int axis = kv_as_axis(tracer, args[1], x.view.rank);
    x = args[2].kind == KV_NONE_VALUE ? x : kv_cast(tracer, x, kv_as_dtype(tracer, args[2]));
    return kv_tensor_value(tracer,
                           along(tracer, (kv_row_function)variant, x, axis, x.view.extents[axis]));
}

/* The least elements are the greatest of their negations, which for integers need more room. */
static kv_term facing(kv_tracer *tracer, kv_term x, int sign) {
    if (sign > 0)
        return x;
    x = kv_cast(tracer, x, kv_dtypes[x.dtype].is_float ? x.dtype : KV_INT64);
    return *KV_CALL(tracer, "neg", kv_tensor_value(tracer, x)).term;
}

kv_value kv_build_extreme(kv_tracer *tracer, const kv_value *args, int variant) {
    kv_term x = kv_as_tensor(tracer, args[0]);
    kv_value greatest = reduce(tracer, KV_ROW_MAXIMUM, facing(tracer, x, variant), args);
    return kv_tensor_value(tracer,
                           kv_cast(tracer, facing(tracer, *greatest.term, variant), x.dtype));
}

kv_value kv_build_arg_extreme(kv_tracer *tracer, const kv_value *args, int variant) {
    if (args[1].kind != KV_NONE_VALUE)
        kv_as_whole(tracer, args[1], "axis");
    return reduce(tracer, KV_ROW_GREATEST_AT,
                  facing(tracer, kv_as_tensor(tracer, args[0]), variant), args);
}

/* Of two operands, as in Python; or along axes, and then along one it gives the positions too. */
kv_value kv_build_max(kv_tracer *tracer, const kv_value *args, int variant) {
    if (args[0].kind == KV_NUMBER_VALUE || args[1].kind == KV_TENSOR_VALUE ||
        args[1].dtype == KV_FLOAT64)
        return KV_CALL(tracer, variant > 0 ? "maximum" : "minimum", args[0], args[1]);
    kv_value results[2] = {kv_build_extreme(tracer, args, variant)};
    if (args[1].kind != KV_NUMBER_VALUE)
        return results[0];
    results[1] = kv_build_arg_extreme(tracer, args, variant);
    kv_value both = kv_list_value(tracer, results, 2);
    both.stands_for_first = true;
    return both;
}

kv_value kv_build_topk(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term x = kv_as_tensor(tracer, args[0]);
    int axis = kv_as_axis(tracer, args[2], x.view.rank),
        sign = kv_as_flag(tracer, args[3], "largest") ? 1 : -1;
    int64_t k = kv_as_whole(tracer, args[1], "k");
    if (k < 0 || k > x.view.extents[axis])
        kv_trace_fail(tracer, "k is %" PRId64 ", but the axis has %" PRId64 " elements", k,
                      x.view.extents[axis]);
    kv_term keys = facing(tracer, x, sign), values = along(tracer, KV_ROW_GREATEST, keys, axis, k);
    kv_value results[] = {
        kv_tensor_value(tracer, kv_cast(tracer, facing(tracer, values, sign), x.dtype)),
        kv_tensor_value(tracer, along(tracer, KV_ROW_GREATEST_AT, keys, axis, k))};
    return kv_list_value(tracer, results, 2);
}
