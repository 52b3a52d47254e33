/* The primitives that gradients are made of, and those that steer them. */
#include "daemon/definition/trace/builders.h"
#include "daemon/ops/catalogue/catalogue.h"

static kv_term add_kink(kv_tracer *tracer, const kv_map *map, const kv_value *args, int count,
                        kv_dtype dtype) {
    kv_node node = {KV_MAP_NODE, .arg_count = count, .dtype = dtype, .errs = map->kind == KV_KINKS,
                    .function = {map, kv_op_find("heaviside"), count, KV_FLOAT64, .result = dtype}};
    for (int k = 0; k < count; k++) {
        node.args[k] = kv_as_tensor(tracer, args[k]);
        kv_broadcast_shapes(tracer, &node.shape, &node.args[k].view);
    }
    for (int k = 0; k < count; k++)
        node.args[k] = kv_broadcast_to(tracer, node.args[k], &node.shape);
    return kv_add_node(tracer, node);
}

kv_value kv_build_step(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_dtype dtype = kv_common_dtype(tracer, args, 2);
    return kv_tensor_value(tracer, add_kink(tracer, &kv_kink_map, args, 3,
                                            kv_dtypes[dtype].is_float ? dtype : KV_FLOAT32));
}

/* Only a row's greatest element lies above the middle of its two greatest, unless they tie. */
kv_value kv_build_share_of_maximum(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_value x = args[0], last = kv_whole_value(-1), keeps = kv_whole_value(1);
    if (KV_CALL(tracer, "shape", x, last).number < 2)
        return KV_CALL(tracer, "ones_like", x);
    kv_term top = *KV_CALL(tracer, "topk", x, kv_whole_value(2)).items->term, second;
    top.view.extents[top.view.rank - 1] = 1;
    second = top;
    second.view.offset++;
    kv_value pair[] = {kv_tensor_value(tracer, top), kv_tensor_value(tracer, second)};
    kv_value middle =
        kv_tensor_value(tracer, add_kink(tracer, &kv_midpoint_map, pair, 2, KV_FLOAT64));
    kv_value ties = KV_CALL(tracer, "sum", KV_CALL(tracer, "le", middle, x), last, keeps);
    kv_value even = KV_CALL(tracer, "true_divide", kv_real_value(1),
                            KV_CALL(tracer, "maximum", ties, kv_whole_value(2)));
    return kv_tensor_value(
        tracer, add_kink(tracer, &kv_kink_map, (kv_value[]){x, middle, even}, 3, x.dtype));
}

kv_value kv_build_with_gradient(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    if (!tracer->differentiates || args[0].kind != KV_TENSOR_VALUE)
        return args[0];
    kv_term value = *args[0].term, other = {.node = -1};
    if (args[1].kind != KV_NONE_VALUE)
        other = kv_broadcast_to(tracer, kv_as_tensor(tracer, args[1]), &value.view);
    kv_term copy = kv_copy_term(tracer, value, value.dtype);
    kv_node *node = &tracer->graph->nodes[copy.node];
    node->is_redirected = true;
    node->args[1] = other;
    return kv_tensor_value(tracer, copy);
}
