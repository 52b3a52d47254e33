#include "daemon/definition/trace/build.h"

#include "daemon/ops/catalogue/catalogue.h"
#include "kernels/tensor/bits.h"
#include "kernels/tensor/convert.h"
#include "kernels/tensor/promotion.h"

#include <math.h>

void kv_check_extents(kv_tracer *tracer, const kv_strided *view) {
    kv_strided nonempty = *view;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->extents[axis] < 0)
            kv_trace_fail(tracer, "the shape %s has a negative extent",
                          kv_strided_format(view).text);
        nonempty.extents[axis] = kv_max(view->extents[axis], 1);
    }
    if (kv_strided_elements(&nonempty) > KV_MAX_ELEMENTS >> 4)
        kv_trace_fail(tracer, "the shape %s is past the limit of 2^44 elements",
                      kv_strided_format(view).text);
}

kv_term kv_add_node(kv_tracer *tracer, kv_node node) {
    if (tracer->graph->count == KV_MAX_NODES)
        kv_trace_fail(tracer, "the steps come to more than the limit of %d operations",
                      KV_MAX_NODES);
    kv_check_extents(tracer, &node.shape);
    node.shape = kv_strided_packed(&node.shape);
    return (kv_term){kv_graph_append(tracer->graph, node), node.dtype, node.shape};
}

kv_term kv_constant(kv_tracer *tracer, double number, kv_dtype dtype) {
    kv_node node = {KV_RAMP_NODE, .dtype = dtype, .fits = dtype, .number = number};
    if (kv_dtypes[dtype].is_float) {
        double stored = kv_round_to(dtype, number);
        node.number = isinf(stored) ? stored : number;
        node.errs = isfinite(stored) && stored != number;
    } else if (dtype == KV_BOOL) {
        node.number = number != 0;
    } else {
        node.number = isfinite(number) ? kv_number_round(kv_number_real(number), dtype).real : NAN;
    }
    if (node.number == 0 || node.number == 1 || isnan(node.number))
        node.fits = KV_BOOL;
    else if (isinf(node.number))
        node.fits = KV_FLOAT8_E5M2; /* the narrowest that has infinities */
    return kv_add_node(tracer, node);
}

kv_term kv_ramp(kv_tracer *tracer, int64_t start, int64_t count) {
    return kv_add_node(tracer, (kv_node){KV_RAMP_NODE,
                                         {1, 0, {count}, {1}},
                                         .dtype = KV_INT64,
                                         .fits = KV_INT64,
                                         .number = (double)start});
}

static kv_dtype default_float(const kv_tracer *tracer) {
    return kv_accumulator_of(tracer->dtype);
}

kv_term kv_as_tensor(kv_tracer *tracer, kv_value value) {
    if (value.kind == KV_TENSOR_VALUE)
        return *value.term;
    double number = kv_as_real(tracer, value, "an operand that isn't a tensor");
    return kv_constant(tracer, number,
                       value.dtype == KV_FLOAT64 ? default_float(tracer) : value.dtype);
}

kv_dtype kv_working_dtype(const kv_tracer *tracer, kv_dtype dtype) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    return traits->is_float && (tracer->is_wide || traits->size == 1) ? kv_accumulator_of(dtype)
                                                                      : dtype;
}

/* Where PyTorch refuses a pair, the widest of their kind serves. */
static kv_dtype join(kv_dtype a, int rank_a, kv_dtype b, int rank_b) {
    if (!a || !b)
        return a ? a : b;
    kv_dtype common = kv_dtype_promote_operands(a, rank_a, b, rank_b);
    if (common)
        return common;
    return kv_dtypes[a].is_float || kv_dtypes[b].is_float
               ? kv_accumulator_of(a == KV_FLOAT64 ? a : b)
               : KV_INT64;
}

kv_dtype kv_common_dtype(kv_tracer *tracer, const kv_value *values, int count) {
    kv_dtype tiers[3] = {0}; /* tensors with axes, tensors without, and numbers */
    for (int i = 0; i < count; i++) {
        if (values[i].kind != KV_TENSOR_VALUE)
            kv_as_real(tracer, values[i], "an operand that isn't a tensor");
        int tier = values[i].kind == KV_NUMBER_VALUE ? 2 : values[i].term->view.rank == 0;
        tiers[tier] = join(tiers[tier], 1, values[i].dtype, 1);
    }
    kv_dtype tensors = join(tiers[0], 1, tiers[1], 0);
    return join(tensors, 1, tensors && tiers[2] == KV_FLOAT64 ? default_float(tracer) : tiers[2],
                0);
}

static kv_term add_map(kv_tracer *tracer, kv_function function, const kv_term *args) {
    kv_node node = {KV_MAP_NODE, .arg_count = function.arity, .dtype = function.result,
                    .function = function};
    bool has_inputs = false;
    for (int k = 0; k < function.arity; k++) {
        kv_broadcast_shapes(tracer, &node.shape, &args[k].view);
        has_inputs |= tracer->graph->nodes[args[k].node].inputs != 0;
    }
    for (int k = 0; k < function.arity; k++)
        node.args[k] = kv_broadcast_to(tracer, args[k], &node.shape);
    kv_map_kind kind = function.map->kind;
    node.errs =
        kv_dtypes[node.dtype].is_float && (kind == KV_CURVES || (kind == KV_ADDS && has_inputs));
    return kv_add_node(tracer, node);
}

kv_term kv_copy_term(kv_tracer *tracer, kv_term term, kv_dtype dtype) {
    const kv_op *cast = kv_op_find("cast");
    bool quantises =
        KV_FLOAT8S >> dtype & 1 && !kv_dtype_holds(dtype, tracer->graph->nodes[term.node].fits);
    return add_map(tracer,
                   (kv_function){quantises ? &kv_quantising_map : kv_map_of(cast), cast, 1,
                                 term.dtype, .result = dtype},
                   &term);
}

kv_term kv_cast(kv_tracer *tracer, kv_term term, kv_dtype dtype) {
    if (kv_dtype_holds(dtype, term.dtype) ||
        kv_dtype_holds(dtype, tracer->graph->nodes[term.node].fits)) {
        term.dtype = dtype;
        return term;
    }
    kv_value value = kv_tensor_value(tracer, term);
    if (dtype == KV_BOOL)
        return *KV_CALL(tracer, "ne", value, kv_whole_value(0)).term;
    if (kv_dtypes[term.dtype].is_float && !kv_dtypes[dtype].is_float)
        term = *KV_CALL(tracer, "trunc", value).term;
    return kv_copy_term(tracer, term, dtype);
}

kv_term kv_packed(kv_tracer *tracer, kv_term term) {
    return kv_strided_is_packed(&term.view) ? term : kv_copy_term(tracer, term, term.dtype);
}

static kv_function function_of(kv_tracer *tracer, const kv_op *op, const kv_value *args,
                               const double *params) {
    const kv_tensor_infos *inputs = &op->signature->inputs;
    int masks = inputs->at->domain == KV_MASK;
    kv_function function = {kv_map_of(op), op, inputs->count,
                            kv_common_dtype(tracer, args + masks, inputs->count - masks),
                            .params = {params ? params[0] : 0, params ? params[1] : 0}};
    kv_dtype_rule rule = op->signature->outputs.at->dtype;
    kv_map_kind kind = function.map->kind;
    bool is_float = kv_dtypes[function.operands].is_float;
    if (is_float && !(op->dtypes & KV_FLOATS))
        kv_trace_fail(tracer, "%s takes integers or bools, not %s%s", op->name,
                      kv_dtypes[function.operands].name,
                      strcmp(op->name, "bitwise_xor") == 0 ? "; a power is written **"
                                                           : "; put each comparison in brackets");
    if (!is_float && (rule == KV_QUOTIENT || (!(op->dtypes & KV_INTEGERS) && kind == KV_CURVES)))
        function.operands = default_float(tracer);
    if (kind != KV_SELECTS && kind != KV_STEPS)
        function.operands =
            function.operands == KV_BOOL ? KV_INT64 : kv_working_dtype(tracer, function.operands);
    function.result = rule == KV_BOOL_DTYPE ? KV_BOOL : function.operands;
    return function;
}

static kv_value apply_to_numbers(kv_function function, const kv_value *args) {
    kv_value result = {KV_NUMBER_VALUE,
                       .dtype = kv_dtypes[function.result].is_float ? KV_FLOAT64 : function.result};
    kv_map_block block = {1, .y = &result.number, .is_wide = true};
    for (int k = 0; k < KV_MAX_OPERANDS; k++)
        block.x[k] = &args[k < function.arity ? k : 0].number;
    kv_function_apply(&function, &block);
    return result;
}

/* A factor stays in float32 beside a 16-bit tensor. Any other number may take the tensor's dtype.
 */
kv_value kv_apply(kv_tracer *tracer, const kv_op *op, const kv_value *args, const double *params) {
    kv_function function = function_of(tracer, op, args, params);
    bool is_float = kv_dtypes[function.operands].is_float, has_tensor = false;
    for (int k = 0; k < function.arity; k++)
        has_tensor |= args[k].kind == KV_TENSOR_VALUE;
    if (!has_tensor)
        return apply_to_numbers(function, args);
    kv_term terms[KV_MAX_OPERANDS];
    for (int k = 0; k < function.arity; k++) {
        kv_dtype dtype =
            op->signature->inputs.at[k].domain == KV_MASK ? KV_BOOL : function.operands;
        if (args[k].kind == KV_TENSOR_VALUE)
            terms[k] = kv_cast(tracer, *args[k].term, dtype);
        else if (!is_float && function.result == KV_BOOL)
            terms[k] = kv_constant(tracer, args[k].number, KV_INT64);
        else
            terms[k] = kv_constant(
                tracer, kv_as_real(tracer, args[k], "an operand that isn't a tensor"),
                is_float && function.map->kind == KV_SCALES ? kv_accumulator_of(dtype) : dtype);
    }
    return kv_tensor_value(tracer, add_map(tracer, function, terms));
}

void kv_insert_axis(kv_tracer *tracer, kv_strided *view, int axis, int64_t extent, int64_t stride) {
    if (view->rank == KV_MAX_VIEW_RANK)
        kv_trace_fail(tracer, "a tensor would have more than the limit of %d axes",
                      KV_MAX_VIEW_RANK);
    view->extents[view->rank] = extent;
    view->strides[view->rank++] = extent > 1 ? stride : 0;
    kv_move_axis(view, view->rank - 1, axis);
    kv_check_extents(tracer, view);
}

void kv_remove_axis(kv_strided *view, int axis) {
    kv_move_axis(view, axis, view->rank - 1);
    view->rank--;
}

void kv_move_axis(kv_strided *view, int from, int to) {
    int64_t extent = view->extents[from], stride = view->strides[from];
    for (int step = from < to ? 1 : -1; from != to; from += step) {
        view->extents[from] = view->extents[from + step];
        view->strides[from] = view->strides[from + step];
    }
    view->extents[to] = extent;
    view->strides[to] = stride;
}

void kv_broadcast_shapes(kv_tracer *tracer, kv_strided *shape, const kv_strided *other) {
    kv_strided before = *shape;
    while (shape->rank < other->rank)
        kv_insert_axis(tracer, shape, 0, 1, 0);
    for (int i = 1; i <= other->rank; i++) {
        int64_t *extent = &shape->extents[shape->rank - i],
                wanted = other->extents[other->rank - i];
        if (*extent != wanted && *extent != 1 && wanted != 1)
            kv_trace_fail(tracer, "the shapes %s and %s don't broadcast together",
                          kv_strided_format(&before).text, kv_strided_format(other).text);
        *extent = *extent == 1 ? wanted : *extent;
    }
}

kv_term kv_broadcast_to(kv_tracer *tracer, kv_term term, const kv_strided *shape) {
    kv_strided wide = {shape->rank, .offset = term.view.offset};
    bool fits = term.view.rank <= shape->rank;
    kv_check_extents(tracer, shape);
    for (int axis = 0; fits && axis < shape->rank; axis++) {
        int own = axis - (shape->rank - term.view.rank);
        bool stretches = own < 0 || term.view.extents[own] == 1;
        fits = stretches || term.view.extents[own] == shape->extents[axis];
        wide.extents[axis] = shape->extents[axis];
        wide.strides[axis] = stretches ? 0 : term.view.strides[own];
    }
    if (!fits)
        kv_trace_fail(tracer, "the shape %s doesn't broadcast to %s",
                      kv_strided_format(&term.view).text, kv_strided_format(shape).text);
    term.view = wide;
    return term;
}

/* Without a copy where the new axes only split the old ones, once those are merged. */
static bool split_axes(const kv_strided *view, kv_strided *reshaped) {
    kv_strided merged = kv_strided_coalesce(view);
    int old = merged.rank - 1;
    int64_t covered = 1;
    reshaped->offset = merged.offset;
    for (int axis = reshaped->rank - 1; axis >= 0; axis--) {
        if (covered == merged.extents[old] && old > 0 && reshaped->extents[axis] > 1) {
            old--;
            covered = 1;
        }
        reshaped->strides[axis] = merged.strides[old] * covered;
        covered *= reshaped->extents[axis];
        if (covered > 0 && merged.extents[old] % covered != 0)
            return false;
    }
    return true;
}

kv_term kv_reshape(kv_tracer *tracer, kv_term term, const kv_strided *shape) {
    kv_strided reshaped = *shape;
    kv_check_extents(tracer, shape);
    if (kv_strided_elements(shape) != kv_strided_elements(&term.view))
        kv_trace_fail(tracer, "the shape %s can't be reshaped to %s",
                      kv_strided_format(&term.view).text, kv_strided_format(shape).text);
    if (!split_axes(&term.view, &reshaped)) {
        term = kv_copy_term(tracer, term, term.dtype);
        reshaped = kv_strided_packed(shape);
    }
    term.view = reshaped;
    return term;
}

/* `terms` is how many may meet in one element, or 0 to replace it. */
kv_term kv_fold(kv_tracer *tracer, kv_term base, kv_term source, kv_strided place, double terms) {
    return kv_add_node(tracer, (kv_node){KV_FOLD_NODE,
                                         base.view,
                                         2,
                                         {base, source},
                                         base.dtype,
                                         .errs = terms > 0 && kv_dtypes[base.dtype].is_float,
                                         .terms = terms,
                                         .place = place,
                                         .adds = terms > 0});
}

kv_term kv_pad(kv_tracer *tracer, kv_term term, int64_t (*widths)[2], double value) {
    kv_strided padded = term.view;
    bool grows = false;
    for (int axis = 0; axis < padded.rank; axis++) {
        int64_t before = kv_min(widths[axis][0], 0);
        padded.extents[axis] += widths[axis][0] + widths[axis][1];
        term.view.extents[axis] += before + kv_min(widths[axis][1], 0);
        term.view.offset -= term.view.extents[axis] > 0 ? before * term.view.strides[axis] : 0;
        grows |= widths[axis][0] > 0 || widths[axis][1] > 0;
    }
    kv_check_extents(tracer, &term.view);
    if (!grows)
        return term;
    kv_term base = kv_broadcast_to(tracer, kv_constant(tracer, value, term.dtype), &padded);
    kv_strided place = kv_strided_packed(&padded);
    for (int axis = 0; axis < place.rank; axis++) {
        place.offset += kv_max(widths[axis][0], 0) * place.strides[axis];
        place.extents[axis] = term.view.extents[axis];
    }
    return kv_fold(tracer, base, term, place, 0);
}
