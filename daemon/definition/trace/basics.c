/* Primitives on numbers, shapes and dtypes, and the elementwise ones that aren't only that. */
#include "daemon/definition/trace/builders.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "kernels/tensor/bits.h"

#include <math.h>

kv_value kv_build_cast(kv_tracer *tracer, const kv_value *args, int variant) {
    kv_dtype dtype = variant ? (kv_dtype)variant : kv_as_dtype(tracer, args[1]);
    if (args[0].kind == KV_NUMBER_VALUE && variant)
        return kv_dtypes[dtype].is_float
                   ? kv_real_value(args[0].number)
                   : kv_whole_value(kv_as_whole(tracer, kv_real_value(trunc(args[0].number)), "x"));
    if (args[0].kind == KV_NUMBER_VALUE)
        return kv_tensor_value(tracer, kv_constant(tracer, args[0].number, dtype));
    return kv_tensor_value(tracer, kv_cast(tracer, kv_as_tensor(tracer, args[0]), dtype));
}

/* A condition that is a number, such as a param, chooses at once between values of any kind. */
kv_value kv_build_where(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    if (args[0].kind == KV_NUMBER_VALUE)
        return args[args[0].number != 0 ? 1 : 2];
    kv_value operands[] = {args[0], args[1], args[2]};
    if (args[1].kind == KV_NUMBER_VALUE && args[2].kind == KV_NUMBER_VALUE)
        operands[1] = kv_tensor_value(tracer, kv_as_tensor(tracer, args[1]));
    return kv_apply(tracer, kv_op_find("where"), operands, NULL);
}

/* Lists join, as shapes do in Python. */
kv_value kv_build_add(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    if (args[0].kind != KV_LIST_VALUE || args[1].kind != KV_LIST_VALUE)
        return kv_apply(tracer, kv_op_find("add"), args, NULL);
    kv_value items[KV_MAX_ITEMS];
    int count = args[0].count + args[1].count;
    if (count > KV_MAX_ITEMS)
        kv_trace_fail(tracer, "a list would have more than the limit of %d items", KV_MAX_ITEMS);
    for (int i = 0; i < count; i++)
        items[i] = i < args[0].count ? args[0].items[i] : args[1].items[i - args[0].count];
    return kv_list_value(tracer, items, count);
}

/* Kernels take the usual powers by multiplying and by roots, and so do these. */
kv_value kv_build_pow(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    double exponent = args[1].number;
    bool is_real = args[0].kind == KV_TENSOR_VALUE && kv_dtypes[args[0].dtype].is_float;
    if (args[0].kind == KV_NUMBER_VALUE && args[1].kind == KV_NUMBER_VALUE) {
        double power = pow(args[0].number, exponent);
        bool is_whole = args[0].dtype != KV_FLOAT64 && args[1].dtype != KV_FLOAT64 && exponent >= 0;
        return (kv_value){KV_NUMBER_VALUE, is_whole ? KV_INT64 : KV_FLOAT64, .number = power};
    }
    if (!is_real || args[1].kind != KV_NUMBER_VALUE)
        return kv_apply(tracer, kv_op_find("pow"), args, NULL);
    if (fabs(exponent) == 0.5)
        return KV_CALL(tracer, exponent > 0 ? "sqrt" : "rsqrt", args[0]);
    if (exponent != 1 && exponent != 2 && exponent != 3)
        return kv_apply(tracer, kv_op_find("pow"), args, NULL);
    kv_value power = args[0];
    for (int i = 1; i < (int)exponent; i++)
        power = KV_CALL(tracer, "mul", power, args[0]);
    return power;
}

static kv_value widened(kv_tracer *tracer, kv_value value) {
    return value.kind == KV_TENSOR_VALUE ? KV_CALL(tracer, "int64", value) : value;
}

/* The power of two may not fit the operands' dtype. */
kv_value kv_build_shift(kv_tracer *tracer, const kv_value *args, int variant) {
    kv_dtype dtype = kv_common_dtype(tracer, args, 2);
    if (kv_dtypes[dtype].is_float)
        kv_trace_fail(tracer, "a shift takes integers, not %s", kv_dtypes[dtype].name);
    if (args[1].kind == KV_NUMBER_VALUE && !(args[1].number >= 0 && args[1].number <= 52))
        kv_trace_fail(tracer, "a shift must be by 0 to 52 bits, not %g", args[1].number);
    kv_value power = KV_CALL(tracer, "pow", kv_whole_value(2), widened(tracer, args[1]));
    kv_value shifted =
        KV_CALL(tracer, variant > 0 ? "mul" : "floor_divide", widened(tracer, args[0]), power);
    return shifted.kind == KV_TENSOR_VALUE
               ? kv_tensor_value(tracer, kv_cast(tracer, *shifted.term, dtype))
               : shifted;
}

kv_value kv_build_default(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)tracer, (void)variant;
    return args[args[0].kind == KV_NONE_VALUE];
}

/* A condition on the axes, outside which the steps don't hold. A plan leaves such shapes out. */
kv_value kv_build_require(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    if (!kv_as_flag(tracer, args[0], "condition"))
        kv_trace_fail(tracer, "these shapes don't meet what the step requires");
    return args[0];
}

kv_value kv_build_shape(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_strided view = kv_as_tensor(tracer, args[0]).view;
    kv_value extents[KV_MAX_VIEW_RANK];
    if (args[1].kind != KV_NONE_VALUE)
        return kv_whole_value(view.extents[kv_as_axis(tracer, args[1], view.rank)]);
    for (int axis = 0; axis < view.rank; axis++)
        extents[axis] = kv_whole_value(view.extents[axis]);
    return kv_list_value(tracer, extents, view.rank);
}

kv_value kv_build_dtype(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    return (kv_value){KV_DTYPE_VALUE, .dtype = kv_as_tensor(tracer, args[0]).dtype};
}

kv_value kv_build_length(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    return args[0].kind == KV_LIST_VALUE ? kv_whole_value(args[0].count)
                                         : KV_CALL(tracer, "shape", args[0], kv_whole_value(0));
}

kv_value kv_build_count(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_strided view = kv_as_tensor(tracer, args[0]).view;
    unsigned axes = kv_as_axes(tracer, args[1], view.rank);
    int64_t count = 1;
    for (int axis = 0; axis < view.rank; axis++)
        count *= axes >> axis & 1 ? view.extents[axis] : 1;
    return kv_whole_value(count);
}

static kv_value stack_nested(kv_tracer *tracer, kv_value values, int depth) {
    if (values.kind != KV_LIST_VALUE)
        return kv_tensor_value(tracer, kv_as_tensor(tracer, values));
    if (values.count == 0 || depth == KV_MAX_RANK)
        kv_trace_fail(tracer, "a tensor's lists can't be empty, or nested more than %d deep",
                      KV_MAX_RANK);
    kv_value items[KV_MAX_ITEMS];
    for (int i = 0; i < values.count; i++)
        items[i] = stack_nested(tracer, values.items[i], depth + 1);
    return KV_CALL(tracer, "stack", kv_list_value(tracer, items, values.count));
}

kv_value kv_build_tensor(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_value stacked = stack_nested(tracer, args[0], 0);
    return args[1].kind == KV_NONE_VALUE ? stacked : KV_CALL(tracer, "cast", stacked, args[1]);
}

static kv_value count_up(kv_tracer *tracer, const kv_value *args) {
    bool has_stop = args[1].kind != KV_NONE_VALUE;
    kv_value start = has_stop ? args[0] : kv_whole_value(0), stop = args[has_stop], step = args[2];
    double steps = (kv_as_real(tracer, stop, "stop") - kv_as_real(tracer, start, "start")) /
                   kv_as_real(tracer, step, "step");
    int64_t count =
        kv_max(kv_as_whole(tracer, kv_real_value(ceil(steps)), "the count of steps"), 0);
    bool is_whole =
        start.dtype != KV_FLOAT64 && stop.dtype != KV_FLOAT64 && step.dtype != KV_FLOAT64;
    if (is_whole && step.number == 1)
        return kv_tensor_value(tracer, kv_ramp(tracer, kv_as_whole(tracer, start, "start"), count));
    kv_value scaled = KV_CALL(tracer, "mul", kv_tensor_value(tracer, kv_ramp(tracer, 0, count)),
                              is_whole ? step : kv_real_value(step.number));
    return KV_CALL(tracer, "add", scaled, start);
}

kv_value kv_build_arange(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    return KV_CALL(tracer, "tensor", count_up(tracer, args), args[3]);
}

kv_value kv_build_full(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_strided shape = kv_as_wholes(tracer, args[0], "shape");
    kv_dtype dtype = args[2].kind != KV_NONE_VALUE ? kv_as_dtype(tracer, args[2])
                                                   : kv_as_tensor(tracer, args[1]).dtype;
    kv_term value = args[1].kind == KV_TENSOR_VALUE
                        ? kv_cast(tracer, *args[1].term, dtype)
                        : kv_constant(tracer, kv_as_real(tracer, args[1], "value"), dtype);
    return kv_tensor_value(tracer, kv_broadcast_to(tracer, value, &shape));
}
