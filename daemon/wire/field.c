#include "daemon/wire/field.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

kv_field kv_field_item(const kv_field *list, size_t index) {
    return (kv_field){json_array_get(list->json, index), list, NULL, index, list->error};
}

kv_field kv_field_member(const kv_field *object, const char *key) {
    const json_t *json = json_object_get(object->json, key);
    return (kv_field){json_is_null(json) ? NULL : json, object, key, 0, object->error};
}

static void write_pointer(const kv_field *field, char *text, size_t size) {
    if (!field->parent)
        return;
    write_pointer(field->parent, text, size);
    if (!field->key) {
        kv_text_append(text, size, "/%zu", field->index);
        return;
    }
    kv_text_append(text, size, "/");
    for (const char *rest = field->key; *rest && strlen(text) + 2 < size;) {
        int plain = (int)strcspn(rest, "~/");
        kv_text_append(text, size, "%.*s", plain, rest);
        rest += plain;
        if (*rest)
            kv_text_append(text, size, "~%d", *rest++ == '/');
    }
}

static void write_name(const kv_field *field, char *text, size_t size) {
    if (!field->parent)
        return;
    write_name(field->parent, text, size);
    if (field->key)
        kv_text_append(text, size, "%s%s", *text ? "." : "", field->key);
    else
        kv_text_append(text, size, "[%zu]", field->index);
}

bool kv_field_within(const kv_field *field) {
    char pointer[sizeof field->error->pointer] = "";
    write_pointer(field, pointer, sizeof pointer);
    return kv_error_within(field->error, "%s", pointer);
}

bool kv_field_fail(const kv_field *field, const char *format, ...) {
    char pointer[sizeof field->error->pointer] = "", name[sizeof pointer] = "";
    char message[sizeof field->error->detail] = "";
    write_pointer(field, pointer, sizeof pointer);
    write_name(field, name, sizeof name);
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(message, sizeof message, format, arguments);
    va_end(arguments);
    return kv_invalid(field->error, pointer, "%s %s", *name ? name : "the body", message);
}

bool kv_field_must_be(const kv_field *field, const char *wanted) {
    char *text = kv_json_dump(field->json), start[61] = "";
    kv_text_append(start, sizeof start, "%s", text);
    const char *more = strlen(text) > strlen(start) ? "..." : "";
    free(text);
    return kv_field_fail(field, "must be %s, not %s%s", wanted, start, more);
}

bool kv_field_unknown(const kv_field *field, const char *noun, const kv_suggestion *suggestion) {
    return kv_field_fail(field, "names an unknown %s, \"%s\"%s", noun, suggestion->typed,
                         kv_suggestion_hint(suggestion).text);
}

static int find_name(const char *typed, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (*names[i] && strcasecmp(typed, names[i]) == 0)
            return i;
    return -1;
}

static kv_suggestion suggest(const char *typed, const char *const *names, int count) {
    kv_suggestion suggestion = {.typed = typed};
    for (int i = 0; i < count; i++)
        if (*names[i])
            kv_suggestion_offer(&suggestion, names[i]);
    return suggestion;
}

bool kv_read_members(const kv_field *object, const char *const *names, int count,
                     kv_field *members) {
    for (int i = 0; i < count; i++)
        members[i] = (kv_field){NULL, object, names[i], 0, object->error};
    if (object->json && !json_is_object(object->json))
        return kv_field_must_be(object, "an object");
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object->json, key, value) {
        kv_field member = kv_field_member(object, key);
        int i = find_name(key, names, count);
        if (i < 0) {
            kv_suggestion suggestion = suggest(key, names, count);
            return kv_field_fail(&member, "is an unknown field%s",
                                 kv_suggestion_hint(&suggestion).text);
        }
        if (members[i].json)
            return kv_field_fail(&member, "is given twice, also as \"%s\"", members[i].key);
        members[i] = member;
    }
    return true;
}

bool kv_read_text(const kv_field *field, size_t size, const char **text) {
    if (!field->json)
        return true;
    if (!json_is_string(field->json))
        return kv_field_must_be(field, "a string");
    if (json_string_length(field->json) >= size)
        return kv_field_fail(field, "has %zu bytes, and the limit is %zu",
                             json_string_length(field->json), size - 1);
    *text = json_string_value(field->json);
    return true;
}

bool kv_read_name(const kv_field *field, char *name, size_t size) {
    const char *text = NULL;
    if (!kv_read_text(field, size, &text))
        return false;
    if (!text)
        return true;
    while (isspace((unsigned char)*text))
        text++;
    char *end = stpcpy(name, text);
    while (end > name && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return true;
}

bool kv_read_choice(const kv_field *field, const char *noun, const char *const *names, int count,
                    int *choice) {
    char typed[96] = "";
    if (!field->json)
        return true;
    if (!kv_read_name(field, typed, sizeof typed))
        return false;
    int found = find_name(typed, names, count);
    if (found >= 0) {
        *choice = found;
        return true;
    }
    kv_suggestion suggestion = suggest(typed, names, count);
    return kv_field_unknown(field, noun, &suggestion);
}

bool kv_read_choices(const kv_field *field, const char *noun, const char *const *names, int first,
                     int end, unsigned *set) {
    bool is_list = json_is_array(field->json);
    size_t count = is_list ? json_array_size(field->json) : field->json != NULL;
    if (is_list && count == 0)
        return kv_field_fail(field, "is empty: name at least one %s", noun);
    for (size_t i = 0; i < count; i++) {
        kv_field item = is_list ? kv_field_item(field, i) : *field;
        int choice = 0;
        if (!kv_read_choice(&item, noun, names + first, end - first, &choice))
            return false;
        *set |= 1U << (first + choice);
    }
    return true;
}
