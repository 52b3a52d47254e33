/* Reading the API's documents and the user's. A missing field reads as empty or 0. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* `path` is field names joined by dots, such as "spec.op". */
json_t *kv_at(const json_t *json, const char *path);
const char *kv_text_at(const json_t *json, const char *path);
long long kv_integer_at(const json_t *json, const char *path);
bool kv_text_is(const json_t *json, const char *path, const char *text);

/* A value for people: a string bare, a list as [2,4], a real to `digits` significant digits. */
typedef struct {
    char text[1024];
} kv_value_text;
kv_value_text kv_value_format(const json_t *value, int digits);

/* Such as "41.2 us"; empty for 0. */
kv_value_text kv_duration_format(long long ns);

/* A list's items, or an object's names, between spaces. */
kv_value_text kv_list_format(json_t *list);

/* An object as "a=1, b=2", with `between` in place of the equals sign. */
kv_value_text kv_pairs_format(json_t *object, const char *between, int digits);

/* The object's field of that name, which is made an object if it isn't one. */
json_t *kv_object_field(json_t *object, const char *name);

/* A string of what the user typed. Dies unless it is UTF-8. */
json_t *kv_typed_string(const char *text);

/* JSON from the user, with or without a BOM. Dies with the line and column. */
json_t *kv_parse_typed(const char *text, size_t size, const char *origin);

/* An object given in place, in a file or, as "-", on standard input. */
json_t *kv_load_object(const char *source);

/* New ASCII text, with no more digits than it needs to read back the same. */
char *kv_dump(const json_t *json, size_t flags);

/* On stdout, for --json. */
void kv_print_json(const json_t *json);
