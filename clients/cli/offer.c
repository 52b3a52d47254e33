#include "clients/cli/offer.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

#define APPEND(out, ...) kv_text_append((out)->text, sizeof(out)->text, __VA_ARGS__)

/* A number joins `one_of`, and a name alone is a rule that holds. */
static void add_rule(json_t *bound, char *word) {
    char *value = strchr(word, '=');
    if (value)
        *value++ = '\0';
    for (char *dash = word + 1; *word && (dash = strchr(dash, '-'));)
        *dash = '_';
    bool is_number = !value && strchr("0123456789-", *word);
    if (!is_number && strcmp(word, "one_of") != 0) {
        json_object_set_new_nocheck(bound, word, value ? kv_typed_string(value) : json_true());
        return;
    }
    if (!json_is_array(kv_at(bound, "one_of")))
        json_object_set_new(bound, "one_of", json_array());
    json_array_append_new(kv_at(bound, "one_of"), kv_typed_string(value ? value : word));
}

/* "n=768", "n=64,128" or "k:multiple_of=16,max=4096". */
static void add_bound(json_t *bounds, const char *text) {
    size_t length = strcspn(text, ":=");
    if (length == 0 || !text[length] || !text[length + 1 + strspn(text + length + 1, ", ")])
        kv_die("--bounds needs an axis and its sizes or rules, as in n=768 or "
               "k:multiple_of=16,max=4096, not \"%s\"",
               text);
    char *axis = kv_format("%.*s", (int)length, text), *rules = kv_duplicate(text + length + 1);
    char *rest;
    for (char *word = strtok_r(rules, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest))
        add_rule(kv_object_field(bounds, axis), word);
    free(rules);
    free(axis);
}

/* They replace the spec's own bounds axis by axis. */
static void set_bounds(json_t *spec, const kv_arguments *arguments) {
    json_t *bounds = json_object();
    const char *text;
    for (size_t i = 0; (text = kv_option_at(arguments, "bounds", i)); i++) {
        json_decref(kv_typed_string(text)); /* its words become keys, which must be UTF-8 too */
        if (*text == '{')
            json_object_update_new(bounds, kv_parse_typed(text, strlen(text), "--bounds"));
        else
            add_bound(bounds, text);
    }
    if (json_object_size(bounds) > 0)
        json_object_update(kv_object_field(spec, "bounds"), bounds);
    json_decref(bounds);
}

void kv_set_offer(json_t *spec, const kv_arguments *arguments) {
    set_bounds(spec, arguments);
    kv_set_from_option(spec, "layouts", arguments, "layouts");
    kv_set_from_option(spec, "min_coverage", arguments, "min-coverage");
    if (kv_option(arguments, "rank"))
        json_object_set_new(spec, "rank", kv_option_words(arguments, "rank"));
    if (kv_option(arguments, "in-place"))
        json_object_set_new(spec, "in_place", json_true());
}

static void append_numbers(kv_value_text *out, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        APPEND(out, "%s%s", i ? "," : "", kv_value_format(json_array_get(list, i), 0).text);
}

static void append_rules(kv_value_text *out, json_t *bound) {
    const char *rule, *separator = ":";
    json_t *value;
    json_object_foreach(bound, rule, value) {
        APPEND(out, "%s%s%s", separator, rule, json_is_true(value) ? "" : "=");
        append_numbers(out, value);
        if (json_is_integer(value))
            APPEND(out, "%lld", json_integer_value(value));
        separator = ",";
    }
}

kv_value_text kv_offer_as_options(const json_t *offer) {
    kv_value_text out = {""};
    const char *axis;
    json_t *bound;
    json_object_foreach(kv_at(offer, "bounds"), axis, bound) {
        APPEND(&out, " --bounds %s", axis);
        append_rules(&out, bound);
    }
    if (kv_at(offer, "layouts"))
        APPEND(&out, " --layouts %s", kv_text_at(offer, "layouts"));
    if (kv_at(offer, "rank"))
        APPEND(&out, " --rank ");
    append_numbers(&out, kv_at(offer, "rank"));
    return out;
}
