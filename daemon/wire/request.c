#include "daemon/ops/quantised/quantised.h"
#include "daemon/wire/parts.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

const char *const kv_job_field_names[KV_ENTRY_FIELD_END] = {
    "op",        "dtype",        "definition", "backward",     "shapes",    "shape",   "plan",
    "seed",      "params",       "scalar",     "scalar_drawn", "output",    "outputs", "run",
    "expect",    "reason",       "name",       "backend",      "tolerance", "inputs",  "labels",
    "generator", "repeat",       "timeout_s",  "keep",         "bounds",    "layouts", "rank",
    "in_place",  "min_coverage", "bench",      "baseline",     "matrix"};

static void lower(char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        text[i] = (char)tolower((unsigned char)text[i]);
}

kv_suggestion kv_suggest_op(const char *name) {
    kv_suggestion suggestion = {.typed = name, .listed_by = "`keval ops` or GET /v1/ops"};
    for (size_t i = 0; kv_op_at(i); i++)
        kv_suggestion_offer(&suggestion, kv_op_at(i)->name);
    return suggestion;
}

bool kv_read_op(const kv_field *field, const kv_op **op, char *name) {
    if (!field->json)
        return kv_field_fail(field, "is missing: a job names its op, as in {\"op\":\"exp\"}");
    if (!kv_read_name(field, name, KV_NAME_SIZE))
        return false;
    *op = kv_op_find(name);
    if (*op) {
        lower(name, strcspn(name, ":"));
        return true;
    }
    char *colon = strchr(name, ':');
    if (colon) {
        *colon = '\0';
        if ((*op = kv_quantised_find(name)))
            return (*op = kv_op_in_format(*op, colon + 1, field->error)) || kv_field_within(field);
        *colon = ':';
    }
    kv_suggestion suggestion = kv_suggest_op(name);
    return kv_field_unknown(field, "op", &suggestion);
}

/* The names that the operator or the user chose keep their letter case. */
bool kv_read_backend(const kv_field *field, char *name) {
    if (!kv_read_name(field, name, KV_NAME_SIZE))
        return false;
    size_t kind = strcspn(name, ":");
    if (kind == strlen("builtin") && strncasecmp(name, "builtin", kind) == 0)
        lower(name, strlen(name));
    if (kind == strlen("external") && strncasecmp(name, "external", kind) == 0)
        lower(name, kind);
    return !field->json || *name || kv_field_must_be(field, "a backend's name");
}

static bool read_label(const kv_field *label, json_t *labels) {
    const char *text = NULL;
    if (!*label->key || strlen(label->key) >= KV_LABEL_KEY_SIZE)
        return kv_field_fail(label, "needs a name of 1 to %d bytes", KV_LABEL_KEY_SIZE - 1);
    if (strchr(label->key, ':'))
        return kv_field_fail(label, "has a colon in its name, so label=KEY:VALUE couldn't find it");
    if (json_is_integer(label->json))
        json_object_set_new(labels, label->key,
                            json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(label->json)));
    else if (json_is_boolean(label->json))
        json_object_set_new(labels, label->key,
                            json_string(json_is_true(label->json) ? "true" : "false"));
    else if (kv_read_text(label, KV_LABEL_VALUE_SIZE, &text)) /* a real would turn 1.10 into 1.1 */
        json_object_set_new(labels, label->key, json_string(text));
    else
        return false;
    return json_object_size(labels) <= KV_MAX_LABELS ||
           kv_field_fail(label->parent, "has more than the limit of %d labels", KV_MAX_LABELS);
}

bool kv_read_labels(const kv_field *field, json_t **labels) {
    if (field->json && !json_is_object(field->json))
        return kv_field_must_be(field, "an object of strings");
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)field->json, key, value) {
        kv_field label = kv_field_member(field, key);
        if (!label.json)
            continue;
        if (!*labels)
            *labels = json_object();
        if (!read_label(&label, *labels))
            return false;
    }
    return true;
}

static bool read_word(const kv_field *field, const kv_param_info *info, kv_number *value) {
    const char *word = kv_field_is_number(field) ? NULL : json_string_value(field->json);
    int64_t number = 0;
    if (!word && !kv_read_integer(field, INT64_MIN, INT64_MAX, &number))
        return false;
    if (!kv_param_choose(info, word, &number, field->error))
        return kv_field_within(field);
    *value = kv_number_integer(number);
    return true;
}

static bool read_param(const kv_field *field, const kv_param_info *info, kv_number *value) {
    kv_param_type type = info->type;
    if (info->words)
        return read_word(field, info, value);
    if (type == KV_PARAM_REAL)
        return kv_read_number(field, value);
    if (type == KV_PARAM_INTEGER && kv_field_is_number(field) && kv_read_number(field, value) &&
        value->is_integer)
        return true; /* as far as uint64 goes */
    int64_t integer = 0;
    bool flag = false;
    bool read = type == KV_PARAM_BOOLEAN ? kv_read_flag(field, &flag)
                                         : kv_read_integer(field, INT64_MIN, INT64_MAX, &integer);
    *value = kv_number_integer(type == KV_PARAM_BOOLEAN ? flag : integer);
    return read;
}

static bool fail_unknown_param(const kv_field *field, const kv_spec *spec) {
    kv_suggestion suggestion = {.typed = field->key};
    for (int i = 0; i < kv_op_param_count(spec->op); i++)
        kv_suggestion_offer(&suggestion, spec->op->params[i].name);
    if (kv_op_param_count(spec->op) == 0)
        return kv_field_fail(field, "is unknown: %s has no params", kv_spec_op_name(spec));
    return kv_field_fail(field, "is not a param of %s%s", kv_spec_op_name(spec),
                         kv_suggestion_hint(&suggestion).text);
}

/* An alias that several share sets them all, as "stride" does each axis's. */
static bool set_params_named(const kv_field *param, const char *key, kv_spec *spec,
                             const char **spelled) {
    for (int i = kv_op_param_index(spec->op, key), first = i; i < kv_op_param_count(spec->op);
         i++) {
        const kv_param_info *info = &spec->op->params[i];
        if (i > first && !(info->aliases && kv_is_named(info->name, info->aliases, key)))
            continue;
        if (spelled[i])
            return kv_field_fail(param, "is given twice, also as \"%s\"", spelled[i]);
        if (!read_param(param, info, &spec->params[i]))
            return false;
        spelled[i] = key;
        spec->param_given[i] = true;
    }
    return true;
}

static bool read_params(const kv_field *field, kv_spec *spec) {
    if (field->json && !json_is_object(field->json))
        return kv_field_must_be(field, "an object, such as {\"axis\":-1}");
    const char *key, *spelled[KV_MAX_PARAMS] = {0};
    json_t *value;
    json_object_foreach((json_t *)field->json, key, value) {
        kv_field param = kv_field_member(field, key);
        if (kv_format_of(spec->op) && strcmp(key, "format") == 0)
            continue;
        if (kv_op_param_index(spec->op, key) < 0)
            return fail_unknown_param(&param, spec);
        if (param.json && !set_params_named(&param, key, spec, spelled))
            return false;
    }
    return true;
}

static bool add_shape(const kv_field *field, kv_spec *spec) {
    kv_shape shape = {0};
    bool read = kv_read_shape(field, &shape);
    kv_spec_add_shape(spec, shape);
    return read;
}

static bool read_shapes(const kv_field *shapes, const kv_field *shape, kv_spec *spec) {
    if (shapes->json && shape->json)
        return kv_field_fail(shape, "can't stand beside shapes: give one of them");
    if (json_is_array(shapes->json) && json_array_size(shapes->json) == 0)
        return kv_field_fail(shapes, "is empty: write [[]] for 0-d, or omit it for the probe plan");
    const kv_field *field = shapes->json ? shapes : shape;
    if (!json_is_array(json_array_get(field->json, 0)))
        return !field->json || add_shape(field, spec);
    if (json_array_size(field->json) > KV_MAX_INPUTS)
        return kv_field_fail(field, "lists %zu shapes, and no op takes more than %d inputs",
                             json_array_size(field->json), KV_MAX_INPUTS);
    for (size_t k = 0; k < json_array_size(field->json); k++) {
        kv_field item = kv_field_item(field, k);
        if (!json_is_array(item.json))
            return kv_field_must_be(&item, "a list like the one before it ([] for 0-d)");
        if (!add_shape(&item, spec))
            return false;
    }
    return true;
}

/* The param `format` chooses between ops, so it is read before the others. */
static bool read_format(const kv_field *field, const char *op_name, kv_spec *spec) {
    char name[KV_NAME_SIZE];
    const kv_op *named = spec->op;
    if (!field->json || !kv_format_of(named))
        return true;
    if (!kv_read_name(field, name, sizeof name))
        return false;
    const kv_op *op = kv_op_in_format(named, name, field->error);
    if (!op)
        return kv_field_within(field);
    spec->op = op;
    return op == named || !strchr(op_name, ':') ||
           kv_field_fail(field, "is %s, but the op is %s", name, op_name);
}

static bool read_case(const kv_field *at, const kv_field *format, kv_spec *spec) {
    char name[KV_NAME_SIZE];
    int plan = KV_SINGLE_CASE;
    if (!kv_read_op(&at[KV_JOB_OP], &spec->op, name) || !read_format(format, name, spec))
        return false;
    if (spec->op->is_custom)
        kv_text_append(spec->custom_name, sizeof spec->custom_name, "%s", name);
    spec->has_scalar = at[KV_JOB_SCALAR].json;
    bool read = kv_read_definition(&at[KV_JOB_DEFINITION], spec) &&
                kv_read_backward(&at[KV_JOB_BACKWARD], spec) &&
                kv_read_dtype(&at[KV_JOB_DTYPE], &spec->dtype) &&
                read_shapes(&at[KV_JOB_SHAPES], &at[KV_JOB_SHAPE], spec) &&
                kv_read_choice(&at[KV_JOB_PLAN], "plan", kv_plan_names, KV_DEEP_PLAN + 1, &plan) &&
                kv_read_number(&at[KV_JOB_SCALAR], &spec->scalar) &&
                kv_read_flag(&at[KV_JOB_SCALAR_DRAWN], &spec->scalar_drawn) &&
                kv_read_inputs(&at[KV_JOB_INPUTS], spec) &&
                kv_read_outputs(&at[KV_JOB_OUTPUT], &at[KV_JOB_OUTPUTS], spec) &&
                kv_read_offer(at, &spec->offer);
    spec->plan = plan;
    spec->scalar_drawn &= spec->has_scalar;
    return read;
}

/* Zero means "omitted" to validation, so a zero that was typed is refused here. */
static bool read_settings(const kv_field *at, kv_spec *spec) {
    int64_t generator = 0, repeat = 0;
    bool read = kv_read_seed(&at[KV_JOB_SEED], &spec->seed) &&
                kv_read_integer(&at[KV_JOB_GENERATOR], 1, KV_NEWEST_GENERATOR, &generator) &&
                kv_read_tolerance(&at[KV_JOB_TOLERANCE], &spec->tolerance) &&
                kv_read_backend(&at[KV_JOB_BACKEND], spec->backend) &&
                kv_read_integer(&at[KV_JOB_REPEAT], 1, KV_MAX_REPEAT, &repeat) &&
                kv_read_real(&at[KV_JOB_TIMEOUT], &spec->timeout_s) &&
                kv_read_real(&at[KV_JOB_MIN_COVERAGE], &spec->min_coverage) &&
                kv_read_flag(&at[KV_JOB_KEEP], &spec->keep);
    spec->generator = (int)generator;
    spec->repeat = (int)repeat;
    return read && (!at[KV_JOB_TIMEOUT].json || spec->timeout_s > 0 ||
                    kv_field_must_be(&at[KV_JOB_TIMEOUT], "a number of seconds above 0"));
}

/* A flag, or its settings. A baseline alone asks for a bench too. */
static bool read_bench(const kv_field *at, kv_spec *spec) {
    static const char *const names[] = {"budget_s", "caches"}, *const caches[] = {"cold", "warm"};
    const kv_field *bench = &at[KV_JOB_BENCH];
    kv_field settings[2];
    int warm = 0;
    if (!kv_read_backend(&at[KV_JOB_BASELINE], spec->baseline))
        return false;
    spec->bench.wanted = *spec->baseline || bench->json;
    if (json_is_object(bench->json)) {
        bool read = kv_read_members(bench, names, 2, settings) &&
                    kv_read_real(&settings[0], &spec->bench.budget_s) &&
                    kv_read_choice(&settings[1], "state", caches, 2, &warm);
        spec->bench.warm = warm;
        return read && (!settings[0].json || spec->bench.budget_s > 0 ||
                        kv_field_must_be(&settings[0], "a number of seconds above 0"));
    }
    if (!kv_read_flag(bench, &spec->bench.wanted))
        return false;
    if (!spec->bench.wanted) /* as an entry says, to leave out its suite's */
        *spec->baseline = '\0';
    return true;
}

static bool read_bookkeeping(const kv_field *at, kv_request *request) {
    const char *reason, *name = "";
    if (!kv_read_name(&at[KV_JOB_RUN], request->run, sizeof request->run) ||
        !kv_read_expectation(&at[KV_JOB_EXPECT], &request->expect) ||
        !kv_read_text(&at[KV_JOB_REASON], KV_REASON_SIZE, &reason) ||
        !kv_read_text(&at[KV_JOB_NAME], KV_JOB_NAME_SIZE, &name))
        return false;
    lower(request->run, strlen(request->run));
    request->reason = json_deep_copy(at[KV_JOB_REASON].json);
    request->name = *name ? json_string(name) : NULL;
    request->has_seed = at[KV_JOB_SEED].json;
    return !at[KV_JOB_RUN].json || *request->run || kv_field_must_be(&at[KV_JOB_RUN], "a run's id");
}

static kv_job_fields topmost(const kv_job_fields *layers, int count) {
    kv_job_fields top = layers[count - 1];
    for (int layer = count - 2; layer >= 0; layer--)
        for (int i = 0; i < KV_JOB_FIELD_END; i++)
            if (!top.at[i].json && layers[layer].at[i].json)
                top.at[i] = layers[layer].at[i];
    return top;
}

bool kv_request_read_layers(const kv_job_fields *layers, int count, kv_request *request) {
    kv_job_fields top = topmost(layers, count);
    *request = (kv_request){0};
    kv_field format = {0};
    for (int layer = count - 1; layer >= 0 && !format.json; layer--)
        format = kv_field_member(&layers[layer].at[KV_JOB_PARAMS], "format");
    bool read = read_case(top.at, &format, &request->spec) &&
                read_settings(top.at, &request->spec) && read_bench(top.at, &request->spec) &&
                read_bookkeeping(top.at, request);
    for (int layer = 0; read && layer < count; layer++)
        read = read_params(&layers[layer].at[KV_JOB_PARAMS], &request->spec) &&
               kv_read_labels(&layers[layer].at[KV_JOB_LABELS], &request->labels);
    if (!read)
        kv_request_free(request);
    return read;
}

bool kv_read_job_fields(const kv_field *body, kv_job_fields *fields) {
    static const char only_in_suites[] = "belongs in a suite, which is posted to /v1/runs";
    kv_field jobs = kv_field_member(body, "jobs");
    if (jobs.json)
        return kv_field_fail(&jobs, only_in_suites);
    if (!kv_read_members(body, kv_job_field_names, KV_ENTRY_FIELD_END, fields->at))
        return false;
    if (fields->at[KV_JOB_MATRIX].json)
        return kv_field_fail(&fields->at[KV_JOB_MATRIX], only_in_suites);
    for (int i = KV_JOB_OP; i <= KV_JOB_DTYPE; i++)
        if (json_is_array(fields->at[i].json))
            return kv_field_fail(&fields->at[i], "is a list, and that %s", only_in_suites);
    return true;
}

bool kv_request_read(const json_t *json, kv_request *request, kv_error *error) {
    kv_field body = {.json = json, .error = error};
    kv_job_fields fields;
    *request = (kv_request){0};
    return kv_read_job_fields(&body, &fields) && kv_request_read_layers(&fields, 1, request);
}

void kv_request_free(kv_request *request) {
    kv_spec_free(&request->spec);
    json_decref(request->labels);
    json_decref(request->reason);
    json_decref(request->name);
    request->labels = request->reason = request->name = NULL;
}
