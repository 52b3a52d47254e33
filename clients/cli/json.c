#include "clients/cli/json.h"

#include "clients/cli/files.h"
#include "clients/cli/process.h"
#include "clients/cli/terminal.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>

json_t *kv_at(const json_t *json, const char *path) {
    size_t length = strcspn(path, ".");
    json_t *field = json_object_getn(json, path, length);
    return path[length] ? kv_at(field, path + length + 1) : field;
}

const char *kv_text_at(const json_t *json, const char *path) {
    const char *text = json_string_value(kv_at(json, path));
    return text ? text : "";
}

long long kv_integer_at(const json_t *json, const char *path) {
    return json_integer_value(kv_at(json, path));
}

bool kv_text_is(const json_t *json, const char *path, const char *text) {
    return strcmp(kv_text_at(json, path), text) == 0;
}

static void append_value(kv_value_text *out, const json_t *value, int digits) {
    if (json_is_string(value)) {
        kv_text_append(out->text, sizeof out->text, "%s", json_string_value(value));
    } else if (json_is_real(value)) {
        kv_text_append(out->text, sizeof out->text, "%.*g", digits, json_real_value(value));
    } else if (json_is_array(value)) {
        kv_text_append(out->text, sizeof out->text, "[");
        for (size_t i = 0; i < json_array_size(value); i++) {
            kv_text_append(out->text, sizeof out->text, "%s", i ? "," : "");
            append_value(out, json_array_get(value, i), digits);
        }
        kv_text_append(out->text, sizeof out->text, "]");
    } else if (value && !json_is_null(value)) {
        char *text = kv_dump(value, JSON_COMPACT);
        kv_text_append(out->text, sizeof out->text, "%s", text);
        free(text);
    }
}

kv_value_text kv_value_format(const json_t *value, int digits) {
    kv_value_text out = {""};
    append_value(&out, value, digits);
    return out;
}

kv_value_text kv_list_format(json_t *list) {
    kv_value_text out = {""};
    const char *name;
    json_t *value;
    size_t i;
    json_object_foreach(list, name, value) {
        kv_text_append(out.text, sizeof out.text, "%s%s", *out.text ? " " : "", name);
    }
    json_array_foreach(list, i, value) {
        kv_text_append(out.text, sizeof out.text, "%s", i ? " " : "");
        append_value(&out, value, 9);
    }
    return out;
}

kv_value_text kv_pairs_format(json_t *object, const char *between, int digits) {
    kv_value_text out = {""};
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        kv_text_append(out.text, sizeof out.text, "%s%s%s", *out.text ? ", " : "", name, between);
        append_value(&out, value, digits);
    }
    return out;
}

json_t *kv_object_field(json_t *object, const char *name) {
    if (!json_is_object(json_object_get(object, name)))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

json_t *kv_typed_string(const char *text) {
    json_t *string = json_string(text);
    if (!string)
        kv_die("\"%s\" is not UTF-8", text);
    return string;
}

json_t *kv_parse_typed(const char *text, size_t size, const char *origin) {
    size_t bom = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (memchr(text, '\0', size))
        kv_die("%s is not UTF-8 text: if it is UTF-16, save it again as UTF-8", origin);
    json_error_t error;
    json_t *json = json_loadb(text + bom, size - bom, JSON_REJECT_DUPLICATES, &error);
    if (!json)
        kv_die("%s is not JSON: line %d, column %d: %s%s", origin, error.line, error.column,
               error.text,
               json_error_code(&error) == json_error_numeric_overflow ? "; put it in quotes" : "");
    return json;
}

json_t *kv_load_object(const char *source) {
    if (source[strspn(source, " \t\r\n")] == '{')
        return kv_parse_typed(source, strlen(source), "the argument");
    size_t size;
    const char *path = strcmp(source, "-") == 0 ? "/dev/stdin" : source;
    char *text = kv_read_file(path, &size);
    json_t *json = kv_parse_typed(text, size, path);
    free(text);
    if (!json_is_object(json))
        kv_die("%s holds a list, where a JSON object is needed", path);
    return json;
}

char *kv_dump(const json_t *json, size_t flags) {
    for (int digits = 15;; digits++) {
        char *text = json_dumps(json, flags | JSON_ENSURE_ASCII | JSON_ENCODE_ANY |
                                          JSON_REAL_PRECISION(digits));
        if (!text)
            kv_die("out of memory");
        json_t *again = json_loads(text, JSON_DECODE_ANY, NULL);
        bool same = json_equal(json, again);
        json_decref(again);
        if (same || digits == 17)
            return text;
        free(text);
    }
}

void kv_print_json(const json_t *json) {
    char *text = kv_dump(json, JSON_INDENT(2));
    kv_progress_clear();
    puts(text);
    free(text);
}

kv_value_text kv_duration_format(long long ns) {
    kv_value_text out = {""};
    if (ns >= 999500000)
        kv_text_append(out.text, sizeof out.text, "%.1f s", ns * 1e-9);
    else if (ns >= 999500)
        kv_text_append(out.text, sizeof out.text, "%.3g ms", ns * 1e-6);
    else if (ns > 0)
        kv_text_append(out.text, sizeof out.text, "%.3g us", ns * 1e-3);
    return out;
}
