#include "daemon/definition/trace/packing.h"

#include "daemon/base/text.h"
#include "daemon/definition/graph/claims.h"
#include "daemon/definition/graph/codes.h"
#include "daemon/ops/catalogue/catalogue.h"

#include <math.h>
#include <string.h>

/* These functions are no ops of the catalogue. Only the second has a derivative. */
static const kv_op packing = {.name = "packing"}, multiply_add = {.name = "multiply_add"};

/* Draws take a float operand across a jump, and leave the others as they are. */
static kv_function exact_function(const kv_map *map, int arity, kv_dtype result) {
    return (kv_function){map, map == &kv_multiply_add_map ? &multiply_add : &packing, arity,
                         .operands = KV_INT64, .result = result};
}

static kv_value add_exact(kv_tracer *tracer, kv_function function, const kv_value *args,
                          kv_dtype fits) {
    kv_node node = {KV_MAP_NODE, .arg_count = function.arity, .dtype = function.result,
                    .function = function};
    for (int k = 0; k < function.arity; k++) {
        node.args[k] = kv_as_tensor(tracer, args[k]);
        kv_broadcast_shapes(tracer, &node.shape, &node.args[k].view);
    }
    for (int k = 0; k < function.arity; k++)
        node.args[k] = kv_broadcast_to(tracer, node.args[k], &node.shape);
    kv_term term = kv_add_node(tracer, node);
    tracer->graph->nodes[term.node].fits = fits;
    return kv_tensor_value(tracer, term);
}

static const kv_element_kind *as_kind(kv_tracer *tracer, kv_value value, bool is_float) {
    char names[120] = "";
    for (const kv_element_kind *kind = kv_element_kinds; kind->name; kind++) {
        if (is_float && !kv_dtypes[kind->fits].is_float)
            continue;
        if (value.kind == KV_TEXT_VALUE && strcmp(value.text, kind->name) == 0)
            return kind;
        kv_text_append(names, sizeof names, "%s'%s'", *names ? ", " : "", kind->name);
    }
    kv_trace_fail(tracer, "kind must be one of %s", names);
}

static void require_integers(kv_tracer *tracer, kv_value value, const char *function) {
    kv_dtype dtype = kv_as_tensor(tracer, value).dtype;
    if (kv_dtypes[dtype].is_float)
        kv_trace_fail(tracer, "%s takes integers, not %s", function, kv_dtypes[dtype].name);
}

static kv_value build_bit_field(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    for (int k = 0; k < 3; k++)
        require_integers(tracer, args[k], "bit_field");
    return add_exact(tracer, exact_function(&kv_bit_field_map, 3, KV_INT64), args, KV_INT64);
}

static kv_value build_from_bits(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    const kv_element_kind *kind = as_kind(tracer, args[1], true);
    kv_function function = exact_function(&kv_from_bits_map, 1, KV_FLOAT32);
    function.params[0] = (double)(kind - kv_element_kinds);
    require_integers(tracer, args[0], "from_bits");
    return add_exact(tracer, function, args, kind->fits);
}

static kv_value build_to_bits(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_function function = exact_function(&kv_to_bits_map, 1, KV_INT64);
    function.params[0] = (double)(as_kind(tracer, args[1], true) - kv_element_kinds);
    return add_exact(tracer, function, args, KV_INT64);
}

static kv_value build_multiply_add(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    return add_exact(tracer, exact_function(&kv_multiply_add_map, 3, KV_FLOAT32), args, KV_FLOAT32);
}

static kv_direction as_direction(kv_tracer *tracer, kv_value value) {
    static const char *const names[KV_DIRECTION_END] = {"nearest", "down", "up"};
    for (kv_direction each = 0; value.kind == KV_TEXT_VALUE && each < KV_DIRECTION_END; each++)
        if (strcmp(value.text, names[each]) == 0)
            return each;
    kv_trace_fail(tracer, "direction must be 'nearest', 'down' or 'up'");
}

static kv_value build_round_to(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    const kv_element_kind *kind = as_kind(tracer, args[1], false);
    kv_function function = exact_function(&kv_rounding_map, 3,
                                          kv_dtypes[kind->fits].is_float ? KV_FLOAT32 : kind->fits);
    function.operands = KV_FLOAT32;
    function.params[0] = (double)(kind - kv_element_kinds);
    function.params[1] = as_direction(tracer, args[4]);
    return add_exact(tracer, function, (kv_value[]){args[0], args[2], args[3]}, kind->fits);
}

static kv_value build_claim(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_strided shape = kv_as_wholes(tracer, args[0], "shape");
    kv_dtype dtype = kv_as_dtype(tracer, args[1]);
    kv_value unknown = kv_tensor_value(
        tracer, kv_broadcast_to(tracer, kv_constant(tracer, NAN, KV_FLOAT32), &shape));
    kv_value claim = add_exact(tracer, exact_function(&kv_claim_map, 1, dtype), &unknown, dtype);
    tracer->graph->nodes[claim.term->node].number = -1;
    return claim;
}

static kv_value build_answer(kv_tracer *tracer, const kv_value *args, int variant) {
    (void)variant;
    kv_term claim = kv_as_tensor(tracer, args[1]);
    kv_node given = tracer->graph->nodes[claim.node];
    if (given.function.map != &kv_claim_map)
        kv_trace_fail(tracer, "answer's second operand must be what claim gave");
    kv_value value =
        kv_tensor_value(tracer, kv_reshape(tracer, kv_as_tensor(tracer, args[0]), &given.shape));
    value = add_exact(tracer, exact_function(&kv_answer_map, 1, given.dtype), &value, given.dtype);
    tracer->graph->nodes[claim.node].number = value.term->node;
    return value;
}

const kv_primitive kv_packing_primitives[] = {
    {"bit_field(x, first, width)", .build = build_bit_field},
    {"unpack(x, width, count)", .formula = "bit_field(x[..., None], width * arange(count), width)"},
    {"pack(x, width)", .formula = "sum(x * 2 ** (width * arange(shape(x, -1))), -1)"},
    {"from_bits(x, kind)", .build = build_from_bits},
    {"to_bits(x, kind)", .build = build_to_bits},
    {"multiply_add(a, b, c=0)", .build = build_multiply_add},
    {"round_to(x, kind, claimed=nan, free=false, direction='nearest')", .build = build_round_to},
    {"claim(shape, dtype)", .build = build_claim},
    {"answer(x, claim)", .build = build_answer},
    {0}};

kv_term kv_round_decoded(kv_tracer *tracer, kv_term term, kv_dtype dtype) {
    const kv_node *node = &tracer->graph->nodes[term.node];
    if (node->function.map != &kv_multiply_add_map || !(KV_FLOATS >> dtype & 1) ||
        kv_dtype_holds(dtype, term.dtype))
        return term;
    kv_function function = {&kv_quantising_map, kv_op_find("cast"), 1, term.dtype, .result = dtype};
    kv_value value = kv_tensor_value(tracer, term);
    return *add_exact(tracer, function, &value, dtype).term;
}
