#include "daemon/definition/trace/interpret.h"

#include "daemon/definition/trace/library.h"
#include "daemon/ops/axes.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "daemon/ops/quantised/quantised.h"

#include <math.h>
#include <string.h>

struct kv_binding {
    const char *name;
    kv_value value;
    const kv_binding *older;
};

typedef struct {
    const char *function;
    int count;
    const kv_value *values;
    const char *const *keywords; /* or NULL */
} call;

static unsigned bucket_of(const char *name) {
    unsigned hash = 0;
    for (; *name; name++)
        hash = 31 * hash + (unsigned char)*name;
    return hash % KV_SCOPE_BUCKETS;
}

void kv_scope_bind(kv_scope *scope, const char *name, kv_value value) {
    kv_binding *binding = kv_arena_allocate(&scope->tracer->arena, 1, sizeof *binding);
    const kv_binding **newest = &scope->newest[bucket_of(name)];
    *binding = (kv_binding){name, value, *newest};
    *newest = binding;
}

const kv_value *kv_scope_find(const kv_scope *scope, const char *name) {
    for (const kv_binding *binding = scope->newest[bucket_of(name)]; binding;
         binding = binding->older)
        if (strcmp(binding->name, name) == 0)
            return &binding->value;
    return NULL;
}

kv_value kv_plain_value(kv_value value) {
    return value.stands_for_first ? value.items[0] : value;
}

static _Noreturn void fail_unknown(kv_tracer *tracer, const char *noun,
                                   const kv_suggestion *suggestion) {
    kv_trace_fail(tracer, "there is no %s \"%.60s\"%s%s%s", noun, suggestion->typed,
                  suggestion->nearest ? "; did you mean \"" : "",
                  suggestion->nearest ? suggestion->nearest : "", suggestion->nearest ? "\"?" : "");
}

static kv_value look_up(const kv_scope *scope, const char *name) {
    static const struct {
        const char *names;
        kv_value value;
    } constants[] = {{"None newaxis", {.kind = KV_NONE_VALUE}},
                     {"...", {.kind = KV_ELLIPSIS_VALUE}},
                     {"true", {KV_NUMBER_VALUE, KV_BOOL, .number = 1}},
                     {"false", {KV_NUMBER_VALUE, KV_BOOL, .number = 0}},
                     {"inf", {KV_NUMBER_VALUE, KV_FLOAT64, .number = INFINITY}},
                     {"nan", {KV_NUMBER_VALUE, KV_FLOAT64, .number = NAN}},
                     {"pi", {KV_NUMBER_VALUE, KV_FLOAT64, .number = M_PI}}};
    const kv_value *bound = kv_scope_find(scope, name);
    if (bound)
        return *bound;
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (kv_words_contain(constants[i].names, name))
            return constants[i].value;
    kv_dtype dtype = strcmp(name, "dtype") == 0         ? scope->tracer->dtype
                     : strcmp(name, "accumulator") == 0 ? kv_accumulator_of(scope->tracer->dtype)
                                                        : kv_dtype_find(name);
    if (dtype)
        return (kv_value){KV_DTYPE_VALUE, .dtype = dtype};
    kv_suggestion suggestion = {.typed = name};
    for (int bucket = 0; bucket < KV_SCOPE_BUCKETS; bucket++)
        for (const kv_binding *binding = scope->newest[bucket]; binding; binding = binding->older)
            kv_suggestion_offer(&suggestion, binding->name);
    fail_unknown(scope->tracer, "input, param, axis or earlier step named", &suggestion);
}

static const char *param_name(const kv_expression *param) {
    return param->keyword ? param->keyword : param->word;
}

static int find_param(const kv_expression *usage, const char *keyword) {
    static const char *const synonyms[][2] = {
        {"dim", "axis"},          {"dims", "axis"},
        {"keepdim", "keepdims"},  {"ddof", "correction"},
        {"diagonal", "k"},        {"p", "ord"},
        {"start_dim", "start"},   {"end_dim", "end"},
        {"dim1", "axis1"},        {"dim2", "axis2"},
        {"index", "indices"},     {"src", "source"},
        {"shifts", "shift"},      {"min_val", "min"},
        {"max_val", "max"},       {"num_classes", "classes"},
        {"num_groups", "groups"}, {"unbiased", "correction"},
        {"input", "x"},           {"a_min", "min"},
        {"a_max", "max"},         {"constant_values", "value"}};
    for (int i = 0; i < usage->count; i++)
        if (strcmp(param_name(usage->items[i]), keyword) == 0)
            return i;
    for (size_t i = 0; i < sizeof synonyms / sizeof *synonyms; i++)
        if (strcmp(keyword, synonyms[i][0]) == 0)
            return find_param(usage, synonyms[i][1]);
    return -1;
}

static void match_arguments(kv_tracer *tracer, const kv_parsed_primitive *parsed, const call *made,
                            kv_value *args) {
    const kv_expression *usage = parsed->usage;
    const char *text = parsed->primitive->usage;
    int last = usage->count - 1, gathered = 0;
    bool given[KV_MAX_ITEMS] = {0};
    for (int i = 0; i < made->count; i++) {
        const char *keyword = made->keywords ? made->keywords[i] : NULL;
        int slot = keyword ? find_param(usage, keyword) : i;
        if (parsed->primitive->gathers && (slot >= last || i >= last)) {
            gathered++;
            continue;
        }
        if (slot < 0 || slot > last || given[slot])
            kv_trace_fail(tracer, "%s doesn't take %s%.40s here", text,
                          keyword ? "" : "this many arguments", keyword ? keyword : "");
        args[slot] = made->values[i];
        given[slot] = true;
    }
    if (parsed->primitive->gathers)
        args[last] = kv_list_value(tracer, made->values + made->count - gathered, gathered);
    for (int slot = 0; slot < usage->count - parsed->primitive->gathers; slot++) {
        if (!given[slot] && !usage->items[slot]->keyword)
            kv_trace_fail(tracer, "%s needs its %s", text, usage->items[slot]->word);
        if (!given[slot])
            args[slot] = kv_scope_evaluate(&(kv_scope){.tracer = tracer}, usage->items[slot]);
    }
}

/* None if no operand is a tensor of floats. */
static kv_dtype formula_dtype(kv_tracer *tracer, const kv_parsed_primitive *parsed,
                              const kv_value *args) {
    kv_value floats[KV_MAX_ITEMS];
    int count = 0;
    for (int i = 0; i < parsed->usage->count && !(count && parsed->primitive->keeps_dtype); i++)
        if (args[i].kind == KV_TENSOR_VALUE && kv_dtypes[args[i].dtype].is_float)
            floats[count++] = args[i];
    return count ? kv_working_dtype(tracer, kv_common_dtype(tracer, floats, count)) : KV_NO_DTYPE;
}

static kv_value round_result(kv_tracer *tracer, kv_value result, kv_dtype dtype) {
    if (result.kind == KV_TENSOR_VALUE && kv_dtypes[result.dtype].is_float &&
        !kv_dtype_holds(dtype, result.dtype))
        return kv_tensor_value(tracer, kv_cast(tracer, *result.term, dtype));
    if (result.kind != KV_LIST_VALUE)
        return result;
    kv_value items[KV_MAX_ITEMS], list = result;
    for (int i = 0; i < result.count; i++)
        items[i] = (i == 0 || !result.stands_for_first) && result.items[i].kind == KV_TENSOR_VALUE
                       ? round_result(tracer, result.items[i], dtype)
                       : result.items[i];
    list.items = kv_list_value(tracer, items, result.count).items;
    return list;
}

static kv_value run_formula(kv_tracer *tracer, const kv_parsed_primitive *parsed,
                            const kv_value *args) {
    kv_scope scope = {.tracer = tracer};
    kv_dtype dtype = formula_dtype(tracer, parsed, args);
    bool was_wide = tracer->is_wide;
    for (int i = 0; i < parsed->usage->count; i++)
        kv_scope_bind(&scope, param_name(parsed->usage->items[i]), args[i]);
    tracer->is_wide = true;
    for (int i = 0; i < parsed->step_count - 1; i++)
        kv_scope_run(&scope, &parsed->steps[i]);
    kv_value result = kv_scope_evaluate(&scope, parsed->steps[parsed->step_count - 1].value);
    tracer->is_wide = was_wide;
    result.stands_for_first = parsed->primitive->stands_for_first;
    return dtype ? round_result(tracer, result, dtype) : result;
}

static bool is_arithmetic(kv_value value) {
    return value.kind == KV_NUMBER_VALUE || value.kind == KV_TENSOR_VALUE;
}

/* None, text and dtypes are compared as a whole. */
static kv_value compare_others(kv_tracer *tracer, kv_value a, kv_value b) {
    bool is_whole = a.kind == KV_NONE_VALUE || b.kind == KV_NONE_VALUE ||
                    (a.kind == b.kind && (a.kind == KV_TEXT_VALUE || a.kind == KV_DTYPE_VALUE));
    if (!is_whole)
        kv_trace_fail(
            tracer,
            "== compares numbers and tensors, two texts, two dtypes, or anything with None");
    bool same = a.kind == b.kind &&
                (a.kind == KV_TEXT_VALUE ? strcmp(a.text, b.text) == 0 : a.dtype == b.dtype);
    return (kv_value){KV_NUMBER_VALUE, KV_BOOL, .number = same};
}

/* Its operands come first, and then its params. */
static kv_value call_elementwise(kv_tracer *tracer, const kv_op *op, const call *made) {
    int operands = op->signature->inputs.count;
    double params[2] = {op->params[0].default_value, op->params[1].default_value};
    if (made->count < operands)
        kv_trace_fail(tracer, "%s takes %d operand%s, not %d", op->name, operands,
                      operands == 1 ? "" : "s", made->count);
    for (int i = operands; i < made->count; i++) {
        const char *keyword = made->keywords ? made->keywords[i] : NULL;
        int slot = keyword ? kv_op_param_index(op, keyword) : i - operands;
        if (slot < 0 || slot >= kv_op_param_count(op))
            kv_trace_fail(tracer, "%s doesn't take %.40s", op->name,
                          keyword ? keyword : "this many arguments");
        params[slot] = kv_as_real(tracer, made->values[i], op->params[slot].name);
    }
    if (strcmp(op->name, "eq") == 0 &&
        !(is_arithmetic(made->values[0]) && is_arithmetic(made->values[1])))
        return compare_others(tracer, made->values[0], made->values[1]);
    return kv_apply(tracer, op, made->values, params);
}

static void bind_axes(kv_scope *scope, const kv_axes *axes, int k, const kv_strided *shape) {
    const kv_pattern *pattern = &axes->patterns[k];
    if (shape->rank < pattern->count || (shape->rank > pattern->count && !pattern->has_batch))
        kv_trace_fail(scope->tracer, "%s's %s has the shape [%s], so it can't be %s",
                      axes->op->name, axes->op->signature->inputs.at[k].name,
                      axes->op->signature->inputs.at[k].shape, kv_strided_format(shape).text);
    for (int i = 0; i < pattern->count; i++)
        if (pattern->items[i].axis != KV_FIXED)
            kv_scope_bind(scope,
                          kv_arena_text(&scope->tracer->arena, axes->names[pattern->items[i].axis],
                                        strlen(axes->names[pattern->items[i].axis])),
                          kv_whole_value(shape->extents[shape->rank - pattern->count + i] *
                                         pattern->items[i].per / pattern->items[i].extent));
}

static kv_value choose_word(kv_tracer *tracer, const kv_param_info *param, kv_value given) {
    const char *word = given.kind == KV_TEXT_VALUE ? given.text : NULL;
    int64_t number = word ? 0 : kv_as_whole(tracer, given, param->name);
    kv_error error;
    if (!kv_param_choose(param, word, &number, &error))
        kv_trace_fail(tracer, "%s", error.detail);
    return kv_whole_value(number);
}

/* Its inputs and then its params, by position or by name. */
static void bind_call(kv_scope *scope, const kv_op *op, const call *made) {
    const kv_tensor_infos *inputs = &op->signature->inputs;
    int count = inputs->count + kv_op_param_count(op), used = 0;
    kv_axes axes;
    kv_axes_of(&axes, op);
    for (int slot = 0; slot < count; slot++) {
        const kv_param_info *param =
            slot < inputs->count ? NULL : &op->params[slot - inputs->count];
        const char *name = param ? param->name : inputs->at[slot].name;
        kv_value value =
            param ? kv_param_value(param, param->default_value) : (kv_value){.kind = KV_NONE_VALUE};
        for (int i = 0; i < made->count; i++)
            if (made->keywords && made->keywords[i]
                    ? kv_is_named(name, param ? param->aliases : NULL, made->keywords[i])
                    : i == slot) {
                value = made->values[i];
                used++;
            }
        if (param && param->words)
            value = choose_word(scope->tracer, param, value);
        if (slot < inputs->required && value.kind == KV_NONE_VALUE)
            kv_trace_fail(scope->tracer, "%s needs its %s", op->name, name);
        if (!param && (value.kind != KV_NONE_VALUE))
            bind_axes(
                scope, &axes, slot,
                &kv_tensor_value(scope->tracer, kv_as_tensor(scope->tracer, value)).term->view);
        kv_scope_bind(scope, name, value);
    }
    if (used < made->count)
        kv_trace_fail(scope->tracer, "%s doesn't take these arguments; `keval ops %s` lists them",
                      op->name, op->name);
}

/* An op of the catalogue that has steps. */
static kv_value call_defined(kv_tracer *tracer, const kv_op *op, const call *made) {
    const kv_tensor_infos *outputs = &op->signature->outputs;
    kv_scope scope = {.tracer = tracer};
    kv_value results[KV_MAX_OUTPUTS];
    bind_call(&scope, op, made);
    for (const char *const *step = op->steps; *step; step++)
        kv_scope_run_text(&scope, *step);
    for (int j = 0; j < outputs->count; j++)
        results[j] = look_up(&scope, outputs->at[j].name);
    kv_value list = kv_list_value(tracer, results, outputs->count);
    list.stands_for_first = outputs->required == 1;
    return list;
}

/* The argument `format` chooses between ops. */
static kv_value call_in_format(kv_tracer *tracer, const kv_op *op, const call *made) {
    kv_value values[KV_MAX_ITEMS];
    const char *keywords[KV_MAX_ITEMS];
    call rest = {made->function, 0, values, keywords};
    kv_error error;
    for (int i = 0; i < made->count; i++) {
        const char *keyword = made->keywords ? made->keywords[i] : NULL;
        kv_value value = made->values[i];
        if (keyword && value.kind == KV_TEXT_VALUE && strcmp(keyword, "format") == 0) {
            if (!(op = kv_op_in_format(op, value.text, &error)))
                kv_trace_fail(tracer, "%s", error.detail);
            continue;
        }
        keywords[rest.count] = keyword;
        values[rest.count++] = value;
    }
    return call_defined(tracer, op, &rest);
}

static kv_value make_call(kv_tracer *tracer, const call *made) {
    const kv_parsed_primitive *parsed = kv_primitive_find(made->function);
    const kv_op *op = parsed ? NULL : kv_op_find(made->function);
    parsed = op ? kv_primitive_find(op->name) : parsed;
    if (op && kv_format_of(op))
        return call_in_format(tracer, op, made);
    if (!parsed && op && op->steps && !op->forward)
        return call_defined(tracer, op, made);
    if (!parsed && op && op->elementwise)
        return call_elementwise(tracer, op, made);
    if (!parsed) {
        kv_suggestion suggestion = {.typed = made->function};
        kv_suggest_functions(&suggestion);
        fail_unknown(tracer, "function", &suggestion);
    }
    kv_value args[KV_MAX_ITEMS / 4] = {0};
    match_arguments(tracer, parsed, made, args);
    return parsed->primitive->build
               ? parsed->primitive->build(tracer, args, parsed->primitive->variant)
               : run_formula(tracer, parsed, args);
}

kv_value kv_call_by_name(kv_tracer *tracer, const char *name, const kv_value *args, int count) {
    return kv_plain_value(make_call(tracer, &(call){name, count, .values = args}));
}

static kv_value make_changed_call(kv_tracer *tracer, const kv_change *change, call made,
                                  kv_value *values) {
    bool is_triangle = strncmp(made.function, "tri", 3) == 0;
    if (change->kind == KV_SHIFT && is_triangle && made.count == 1)
        return KV_CALL(tracer, made.function, values[0], kv_whole_value((int64_t)change->amount));
    if (change->kind == KV_SHIFT)
        values[made.count - 1] =
            KV_CALL(tracer, "add", values[made.count - 1], kv_whole_value((int64_t)change->amount));
    made.function = change->kind == KV_CALL_OTHER ? change->other : made.function;
    tracer->drops_last_term = change->kind == KV_DROP_A_TERM;
    kv_value result = make_call(tracer, &made);
    tracer->drops_last_term = false;
    if (change->kind != KV_LEAVE_OUT)
        return result;
    kv_term whole = kv_as_tensor(tracer, kv_plain_value(result));
    kv_term kept = kv_cast(tracer, kv_as_tensor(tracer, values[(int)change->amount]), whole.dtype);
    return kv_tensor_value(tracer, kv_broadcast_to(tracer, kept, &whole.view));
}

static bool is_changed(const kv_scope *scope, const kv_expression *expression) {
    return scope->change && scope->change->step == scope->tracer->step &&
           kv_change_is_at(scope->change, expression);
}

/* A number chooses one side of a `where`, and the other needn't hold. */
static bool is_passed_over(const kv_expression *expression, const kv_value *values, int i) {
    return i > 0 && values[0].kind == KV_NUMBER_VALUE && i == (values[0].number != 0 ? 2 : 1) &&
           expression->kind == KV_CALL_SYNTAX && strcmp(expression->word, "where") == 0 &&
           !expression->items[i]->keyword;
}

static kv_value evaluate_items(kv_scope *scope, const kv_expression *expression) {
    kv_tracer *tracer = scope->tracer;
    kv_value *values = kv_arena_allocate(&tracer->arena, (size_t)expression->count, sizeof *values);
    const char *keywords[KV_MAX_ITEMS];
    bool subscripts = expression->kind == KV_CALL_SYNTAX && strcmp(expression->word, "index") == 0;
    for (int i = 0; i < expression->count; i++) {
        if (!is_passed_over(expression, values, i))
            values[i] = kv_scope_evaluate(scope, expression->items[i]);
        /* max(x, -1)[1] is the positions, as in PyTorch. */
        bool picks =
            subscripts && expression->count == 2 && expression->items[1]->kind == KV_NUMBER_SYNTAX;
        values[i] = picks && expression->items[0]->kind == KV_CALL_SYNTAX
                        ? values[i]
                        : kv_plain_value(values[i]);
        keywords[i] = expression->items[i]->keyword;
    }
    if (expression->kind != KV_CALL_SYNTAX)
        return (kv_value){expression->kind == KV_LIST_SYNTAX ? KV_LIST_VALUE : KV_SLICE_VALUE,
                          .items = values, .count = expression->count};
    tracer->at = scope->is_users ? expression : tracer->at;
    call made = {expression->word, expression->count, values, keywords};
    return is_changed(scope, expression) ? make_changed_call(tracer, scope->change, made, values)
                                         : make_call(tracer, &made);
}

kv_value kv_scope_evaluate(kv_scope *scope, const kv_expression *expression) {
    kv_tracer *tracer = scope->tracer;
    kv_value value;
    tracer->at = scope->is_users ? expression : tracer->at;
    if (expression->kind == KV_NUMBER_SYNTAX)
        value = (kv_value){KV_NUMBER_VALUE, expression->is_whole ? KV_INT64 : KV_FLOAT64,
                           .number = expression->number};
    else if (expression->kind == KV_TEXT_SYNTAX)
        value = (kv_value){KV_TEXT_VALUE, .text = expression->word};
    else if (expression->kind == KV_WORD_SYNTAX)
        value = look_up(scope, expression->word);
    else
        value = evaluate_items(scope, expression);
    if (!scope->change || !is_changed(scope, expression))
        return value;
    if (scope->change->kind == KV_SCALE)
        return KV_CALL(tracer, "mul", kv_plain_value(value), kv_real_value(scope->change->amount));
    if (scope->change->kind == KV_DETACH)
        return KV_CALL(tracer, "detach", kv_plain_value(value));
    return value;
}

void kv_scope_run(kv_scope *scope, const kv_step *step) {
    kv_value value = kv_scope_evaluate(scope, step->value);
    const kv_expression *names = step->names;
    if (names->kind == KV_WORD_SYNTAX) {
        kv_scope_bind(scope, names->word, kv_plain_value(value));
        return;
    }
    int count = value.kind == KV_LIST_VALUE ? value.count : 1;
    if (value.kind != KV_LIST_VALUE || count < names->count ||
        (count > names->count && !value.stands_for_first))
        kv_trace_fail(scope->tracer, "this gives %d value%s, for %d names", count,
                      count == 1 ? "" : "s", names->count);
    for (int i = 0; i < names->count; i++)
        kv_scope_bind(scope, names->items[i]->word, value.items[i]);
}

void kv_scope_run_text(kv_scope *scope, const char *text) {
    kv_step step;
    if (!kv_step_parse(&scope->tracer->arena, text, &step, scope->tracer->error))
        longjmp(scope->tracer->failed, 1);
    kv_scope_run(scope, &step);
}

kv_value kv_param_value(const kv_param_info *param, double number) {
    bool is_whole = number == floor(number) && fabs(number) < 0x1p53;
    return (kv_value){KV_NUMBER_VALUE,
                      param->type == KV_PARAM_BOOLEAN ? KV_BOOL
                      : is_whole                      ? KV_INT64
                                                      : KV_FLOAT64,
                      .number = number};
}
