#include "tests/unit/wire/support.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

static char *requoted(const char *text) {
    char *copy = kv_duplicate(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

json_t *parsed(const char *text) {
    char *copy = requoted(text);
    kv_error error;
    json_t *json = kv_json_parse(copy, strlen(copy), &error);
    free(copy);
    cr_assert(json, "%s: %s", text, error.detail);
    return json;
}

kv_request valid_job(const char *text) {
    json_t *json = parsed(text);
    kv_request request;
    kv_error error;
    cr_assert(kv_request_read(json, &request, &error) && kv_spec_validate(&request.spec, &error),
              "%s: %s", text, error.detail);
    json_decref(json);
    return request;
}

void expect_json(json_t *actual, const char *expected) {
    char *text = kv_json_dump(actual), *wanted = requoted(expected);
    cr_expect(strcmp(text, wanted) == 0, "got %s, not %s", text, wanted);
    free(text);
    free(wanted);
    json_decref(actual);
}

void expect_error(const kv_error *error, const char *pointer, const char *words) {
    cr_expect(strcmp(error->pointer, pointer) == 0 && strstr(error->detail, words),
              "got %s: %s; wanted %s: %s", error->pointer, error->detail, pointer, words);
}
