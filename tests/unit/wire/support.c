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

json_t *canonical_json(kv_request *request) {
    char *text = kv_request_text(request);
    json_t *json = json_loads(text, 0, NULL);
    cr_assert(json, "%s", text);
    free(text);
    kv_request_free(request);
    return json;
}

void expect_text(char *actual, const char *expected) {
    char *wanted = requoted(expected);
    cr_expect(strcmp(actual, wanted) == 0, "got %s, not %s", actual, wanted);
    free(actual);
    free(wanted);
}

void expect_json(json_t *actual, const char *expected) {
    expect_text(kv_json_dump(actual), expected);
    json_decref(actual);
}

void expect_error(const kv_error *error, const char *pointer, const char *words) {
    cr_expect(strcmp(error->pointer, pointer) == 0 && strstr(error->detail, words),
              "got %s: %s; wanted %s: %s", error->pointer, error->detail, pointer, words);
}
