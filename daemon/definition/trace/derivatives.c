/* Each is spelt as PyTorch computes it, since that is where a kernel may round. */
#include "daemon/definition/trace/derivatives.h"

#include "daemon/definition/trace/interpret.h"
#include "kernels/tensor/bits.h"

#include <string.h>

/* The operands are a, b and c. A function that isn't here is flat wherever it has a slope. */
static const struct {
    const char *name, *operands[KV_MAX_OPERANDS];
} maps[] = {{"cast", {"g"}},
            {"neg", {"-g"}},
            {"abs", {"g * (2 * step(a, 0) - 1)"}},
            {"add", {"g", "g"}},
            {"sub", {"g", "-g"}},
            {"mul", {"g * b", "g * a"}},
            {"multiply_add", {"g * b", "g * a", "g"}},
            {"true_divide", {"g / b", "-g * (y / b)"}},
            {"maximum", {"g * step(a, b)", "g * step(b, a)"}},
            {"minimum", {"g * step(b, a)", "g * step(a, b)"}},
            {"where", {NULL, "where(a, g, 0)", "where(a, 0, g)"}},
            {"copysign", {"g * sign(a) * sign(y)"}},
            {"remainder", {"g", "-g * (a // b)"}},
            {"fmod", {"g", "-g * trunc(a / b)"}},
            {"pow", {"where(b == 0, 0, g * (b * a ** (b - 1)))", "g * (y * log(a))"}},
            {"atan2", {"g * b / (a * a + b * b)", "-g * a / (a * a + b * b)"}},
            {"sqrt", {"g / (2 * y)"}},
            {"rsqrt", {"-0.5 * g * y ** 3"}},
            {"exp", {"g * y"}},
            {"exp2", {"g * y * log(2.0)"}},
            {"expm1", {"g * (y + 1)"}},
            {"log", {"g / a"}},
            {"log2", {"g / (a * log(2.0))"}},
            {"log10", {"g / (a * log(10.0))"}},
            {"log1p", {"g / (a + 1)"}},
            {"sin", {"g * cos(a)"}},
            {"cos", {"-g * sin(a)"}},
            {"tan", {"g * (1 + y * y)"}},
            {"asin", {"g * rsqrt(1 - a * a)"}},
            {"acos", {"-g * rsqrt(1 - a * a)"}},
            {"atan", {"g / (1 + a * a)"}},
            {"sinh", {"g * cosh(a)"}},
            {"cosh", {"g * sinh(a)"}},
            {"tanh", {"g * (1 - y * y)"}},
            {"sigmoid", {"g * (1 - y) * y"}},
            {"erf", {"2 / sqrt(pi) * exp(-(a * a)) * g"}},
            {"erfc", {"-2 / sqrt(pi) * exp(-(a * a)) * g"}}};

/* Each of x, y and g is a matrix of rows. */
static const char *const rows[KV_ROW_FUNCTION_END] = {
    [KV_ROW_SCATTER] = "2 * g * (x - mean(x, -1, true))",
    [KV_ROW_PRODUCT] = "g * y / x",
    [KV_ROW_SOFTMAX] = "y * (g - dots)",
    [KV_ROW_RUNNING_SUM] = "flip(cumsum(flip(g, -1)), -1)",
    [KV_ROW_RUNNING_PRODUCT] = "flip(cumsum(flip(g * y, -1)), -1) / x"};

static kv_value evaluate(kv_scope *scope, const char *formula) {
    kv_tracer *tracer = scope->tracer;
    const kv_expression *parsed = kv_expression_parse(&tracer->arena, formula, tracer->error);
    if (!parsed)
        longjmp(tracer->failed, 1);
    return kv_scope_evaluate(scope, parsed);
}

static void bind(kv_scope *scope, const char *name, kv_term term) {
    kv_scope_bind(scope, name, kv_tensor_value(scope->tracer, term));
}

static bool is_same_term(const kv_term *a, const kv_term *b) {
    size_t bytes = (size_t)a->view.rank * sizeof(int64_t);
    return a->node == b->node && a->view.offset == b->view.offset &&
           memcmp(a->view.strides, b->view.strides, bytes) == 0;
}

kv_value kv_derive_map(kv_tracer *tracer, const kv_node *node, int k, kv_term y, kv_term g) {
    static const char *const names[] = {"a", "b", "c"};
    const char *name = node->function.op->name, *formula = NULL;
    kv_scope scope = {.tracer = tracer};
    for (size_t i = 0; i < sizeof maps / sizeof *maps; i++)
        formula = strcmp(maps[i].name, name) == 0 ? maps[i].operands[k] : formula;
    if (kv_words_contain("maximum minimum", name) && is_same_term(node->args, node->args + 1))
        formula = k == 0 ? "g" : NULL;
    if (!formula)
        return (kv_value){.kind = KV_NONE_VALUE};
    for (int i = 0; i < node->arg_count; i++)
        bind(&scope, names[i], node->args[i]);
    bind(&scope, "y", y);
    bind(&scope, "g", g);
    return evaluate(&scope, formula);
}

static kv_term as_matrix(kv_tracer *tracer, kv_term term, int64_t count) {
    return kv_reshape(
        tracer, term,
        &(kv_strided){2, .extents = {count, kv_strided_elements(&term.view) / count}});
}

kv_value kv_derive_rows(kv_tracer *tracer, const kv_node *node, kv_term y, kv_term g,
                        const kv_term *row_dots) {
    const kv_strided *shape = &node->args[0].view;
    kv_strided outer = kv_strided_axes(shape, 0, shape->rank - node->summed_rank);
    int64_t count = kv_strided_elements(&outer);
    kv_scope scope = {.tracer = tracer};
    if (node->row_function == KV_ROW_SUM) {
        while (g.view.rank < shape->rank)
            kv_insert_axis(tracer, &g.view, g.view.rank, 1, 0);
        return kv_tensor_value(tracer, kv_broadcast_to(tracer, g, shape));
    }
    bind(&scope, "x", as_matrix(tracer, node->args[0], count));
    bind(&scope, "y", as_matrix(tracer, y, count));
    bind(&scope, "g", as_matrix(tracer, g, count));
    if (row_dots)
        bind(&scope, "dots", as_matrix(tracer, *row_dots, count));
    else if (node->row_function == KV_ROW_SOFTMAX)
        kv_scope_bind(&scope, "dots", evaluate(&scope, "sum(g * y, -1, true)"));
    return kv_tensor_value(
        tracer, kv_reshape(tracer, *evaluate(&scope, rows[node->row_function]).term, shape));
}
