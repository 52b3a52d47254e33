/* The primitives that gradients are made of, and those that steer them. */
#include "daemon/definition/trace/builders.h"
#include "daemon/ops/catalogue/catalogue.h"

kv_value kv_build_step(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_dtype common = kv_common_dtype(tracer, args, 2),
             dtype = kv_dtypes[common].is_float ? common : KV_FLOAT32;
    kv_node node = {
        KV_MAP_NODE, .arg_count = 3, .dtype = dtype, .errs = true,
        .function = {&kv_kink_map, kv_op_find("heaviside"), 3, KV_FLOAT64, .result = dtype}};
    for (int k = 0; k < node.arg_count; k++) {
        node.args[k] = kv_as_tensor(tracer, args[k]);
        kv_broadcast_shapes(tracer, &node.shape, &node.args[k].view);
    }
    for (int k = 0; k < node.arg_count; k++)
        node.args[k] = kv_broadcast_to(tracer, node.args[k], &node.shape);
    return kv_tensor_value(tracer, kv_add_node(tracer, node));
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
