#include "clients/cli/spec.h"

#include "clients/cli/definition.h"
#include "clients/cli/offer.h"
#include "daemon/base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

json_t *kv_parse_shape(const char *text) {
    json_t *shape = json_array();
    const char *at = text + strspn(text, "[( ");
    while (isdigit((unsigned char)*at)) {
        char *end;
        errno = 0;
        long long extent = strtoll(at, &end, 10);
        if (errno)
            break;
        json_array_append_new(shape, json_integer(extent));
        at = end + strspn(end, " ");
        at += *at && strchr(",xX*", *at);
        at += strspn(at, " ");
    }
    if (at[strspn(at, ")] ")])
        kv_die("\"%s\" is not a shape such as 2,4", text);
    return shape;
}

static bool is_custom(const char *op) {
    return strncasecmp(op, "custom:", strlen("custom:")) == 0;
}

json_t *kv_spec_of_op(const char *op, const kv_arguments *arguments) {
    const char *definition = kv_option(arguments, "definition");
    if (!op && !definition)
        kv_die("%s needs OP or --definition; see keval %s --help", arguments->command->name,
               arguments->command->name);
    json_t *spec = json_object();
    char *name = op ? kv_format("%s%s", definition && !is_custom(op) ? "custom:" : "", op) : NULL;
    if (name)
        json_object_set_new(spec, "op", kv_typed_string(name));
    free(name);
    if (definition)
        kv_spec_define(spec, definition);
    return spec;
}

bool kv_needs_golden(const json_t *spec) {
    return is_custom(kv_text_at(spec, "op")) && !kv_at(spec, "definition");
}

/* A class stands for a tensor object with that fill. */
static json_t *tensor_in(json_t *list, size_t index, json_t *class) {
    while (json_array_size(list) <= index)
        json_array_append_new(list, json_pack("{sO*}", "class", class));
    json_t *tensor = json_array_get(list, index);
    if (!json_is_object(tensor))
        json_array_set_new(list, index, json_pack("{sO}", "class", tensor));
    return json_array_get(list, index);
}

json_t *kv_spec_input(json_t *spec, size_t k) {
    json_t *given = json_incref(kv_at(spec, "inputs"));
    if (!json_is_array(given))
        json_object_set_new(spec, "inputs", json_array());
    json_t *input = tensor_in(kv_at(spec, "inputs"), k, json_is_string(given) ? given : NULL);
    json_decref(given);
    return input;
}

json_t *kv_spec_output(json_t *spec, size_t j) {
    if (json_is_array(kv_at(spec, "outputs")))
        return tensor_in(kv_at(spec, "outputs"), j, NULL);
    json_t *first = kv_object_field(spec, "output");
    if (j == 0)
        return first;
    json_object_set_new(spec, "outputs", json_pack("[O]", first));
    json_object_del(spec, "output");
    return tensor_in(kv_at(spec, "outputs"), j, NULL);
}

void kv_spec_set_dtype(json_t *spec, const kv_arguments *arguments) {
    if (kv_option_at(arguments, "dtype", 1))
        kv_die("%s takes one --dtype", arguments->command->name);
    kv_set_from_option(spec, "dtype", arguments, "dtype");
}

static json_t *flag_or_text(const char *text) {
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return json_boolean(strcasecmp(text, "true") == 0);
    return kv_typed_string(text);
}

static void set_pair(json_t *object, const char *option, const char *pair,
                     json_t *(*read)(const char *)) {
    const char *equals = strchr(pair, '=');
    if (!equals || equals == pair ||
        json_object_setn_new(object, pair, equals - pair, read(equals + 1)) != 0)
        kv_die("--%s needs NAME=VALUE, not \"%s\"", option, pair);
}

static void set_pairs(json_t *spec, const char *field, const kv_arguments *arguments,
                      const char *option, json_t *(*read)(const char *)) {
    const char *pair;
    for (size_t i = 0; (pair = kv_option_at(arguments, option, i)); i++)
        set_pair(kv_object_field(spec, field), option, pair, read);
}

/* A name or a number, a JSON object, or a list such as "torch,ulp=2,signed_zero=true". */
static json_t *parse_tolerance(const kv_arguments *arguments) {
    const char *text = kv_option(arguments, "tolerance");
    if (*text == '{')
        return kv_parse_typed(text, strlen(text), "--tolerance");
    if (!strchr(text, '='))
        return kv_typed_string(text);
    json_t *tolerance = json_object(), *words = kv_option_words(arguments, "tolerance"), *word;
    size_t i;
    json_array_foreach(words, i, word) {
        if (i == 0 && !strchr(json_string_value(word), '='))
            json_object_set(tolerance, "base", word);
        else
            set_pair(tolerance, "tolerance", json_string_value(word), flag_or_text);
    }
    json_decref(words);
    return tolerance;
}

static void set_shapes(json_t *spec, const kv_arguments *arguments) {
    if (!kv_option(arguments, "shape"))
        return;
    json_t *shapes = json_array();
    const char *text;
    for (size_t i = 0; (text = kv_option_at(arguments, "shape", i)); i++)
        json_array_append_new(shapes, kv_parse_shape(text));
    json_object_del(spec, "shape");
    json_object_del(spec, "plan");
    json_object_set_new(spec, "shapes", shapes);
}

static void set_backend(json_t *spec, const kv_session *session) {
    if (session->backend)
        json_object_set_new(spec, "backend", kv_typed_string(session->backend));
    else if (kv_option(session->arguments, "plugin") && !kv_at(spec, "backend") &&
             !kv_at(spec, "jobs"))
        kv_die("with several plugins, --backend must say which one to judge");
}

/* One for each tensor in turn, where "-" keeps the usual one. */
static void set_dtypes(json_t *spec, const kv_arguments *arguments, const char *option,
                       json_t *(*tensor_at)(json_t *, size_t)) {
    json_t *dtypes = kv_option_words(arguments, option);
    for (size_t k = json_array_size(dtypes); k-- > 0;) {
        json_t *tensor = tensor_at(spec, k), *dtype = json_array_get(dtypes, k);
        if (strcmp(json_string_value(dtype), "-") != 0)
            json_object_set(tensor, "dtype", dtype);
    }
    json_decref(dtypes);
}

static void set_tensors(json_t *spec, const kv_arguments *arguments) {
    enum { MAX_OUTPUTS = 16 };
    double outputs = kv_option_number(arguments, "outputs", 1);
    if (outputs < 1 || outputs > MAX_OUTPUTS || outputs != (int)outputs)
        kv_die("--outputs needs a whole number from 1 to %d", MAX_OUTPUTS);
    if (outputs > 1)
        kv_spec_output(spec, (size_t)outputs - 1);
    set_dtypes(spec, arguments, "input-dtype", kv_spec_input);
    set_dtypes(spec, arguments, "output-dtype", kv_spec_output);
}

void kv_set_labels(json_t *object, const kv_arguments *arguments) {
    set_pairs(object, "labels", arguments, "label", kv_typed_string);
}

void kv_spec_apply(json_t *spec, const kv_session *session) {
    const kv_arguments *arguments = session->arguments;
    static const char *const plain[][2] = {{"seed", "seed"},
                                           {"scalar", "scalar"},
                                           {"inputs", "inputs"},
                                           {"repeat", "repeat"},
                                           {"timeout_s", "timeout"}};
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++)
        kv_set_from_option(spec, plain[i][0], arguments, plain[i][1]);
    set_shapes(spec, arguments);
    set_backend(spec, session);
    set_pairs(spec, "params", arguments, "param", flag_or_text);
    kv_set_labels(spec, arguments);
    if (kv_option(arguments, "tolerance"))
        json_object_set_new(spec, "tolerance", parse_tolerance(arguments));
    set_tensors(spec, arguments);
    kv_set_offer(spec, arguments);
    if (kv_option(arguments, "deep"))
        json_object_set_new(spec, "plan", json_string("deep"));
    if (kv_option(arguments, "keep"))
        json_object_set_new(spec, "keep", json_true());
}

json_t *kv_describe_op(kv_server *server, const char *name) {
    if (!*name || strpbrk(name, "/"))
        kv_die("\"%s\" is not an op; keval ops lists them", name);
    char *escaped = curl_easy_escape(NULL, name, 0);
    json_t *op = kv_get(server, "/v1/ops/%s", escaped);
    curl_free(escaped);
    return op;
}
