#include "daemon/http/router.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/http/routes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const kv_route *const tables[] = {kv_job_routes, kv_tensor_routes, kv_history_routes,
                                         kv_info_routes, NULL};

typedef struct {
    const char *start;
    int length;
} span;

/* A slash at the path's end makes no difference. */
static bool matches(const char *pattern, const char *path, span *captures) {
    while (*pattern) {
        if (*pattern == '{') {
            *captures = (span){path, strcspn(path, "/")};
            if (!captures->length)
                return false;
            path += captures++->length;
            pattern += 2;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*path || strcmp(path, "/") == 0;
}

typedef struct {
    const char *known;
    kv_error *error;
    bool failed;
} query_check;

static bool lists(const char *words, const char *name) {
    size_t length = strlen(name);
    for (const char *word = words; *word; word += strspn(word, " ")) {
        size_t word_length = strcspn(word, " ");
        if (word_length == length && memcmp(word, name, length) == 0)
            return true;
        word += word_length;
    }
    return false;
}

static enum MHD_Result check_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                       size_t name_size, const char *value, size_t value_size) {
    (void)kind;
    query_check *check = context;
    if (strlen(name) != name_size || (value && strlen(value) != value_size))
        check->failed = !kv_invalid(check->error, "", "a query parameter holds a NUL");
    else if (name_size && !lists(check->known, name))
        check->failed =
            !kv_invalid(check->error, "", "unknown query parameter \"%.64s\"; this route takes: %s",
                        name, *check->known ? check->known : "none");
    return check->failed ? MHD_NO : MHD_YES;
}

/* A UUID is the same in either letter case. */
static char *captured_text(span capture) {
    char *text = kv_required(strndup(capture.start, capture.length));
    bool is_uuid = capture.length == 36 && !text[strspn(text, "0123456789abcdefABCDEF-")];
    for (char *c = text; is_uuid && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

/* Outside the API, browsers and probes add parameters of their own. */
static bool take(kv_exchange *exchange, const kv_route *route, const span *captures,
                 kv_error *error) {
    exchange->route = route;
    for (int i = 0; i < KV_MAX_CAPTURES && captures[i].start; i++)
        exchange->captures[i] = captured_text(captures[i]);
    query_check check = {.known = route->query ? route->query : "", .error = error};
    if (strncmp(route->path, "/v1/", 4) == 0)
        MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, check_parameter,
                                    &check);
    return !check.failed;
}

bool kv_exchange_route(kv_exchange *exchange, const char *method, const char *path,
                       kv_error *error) {
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    const char *owner = NULL;
    char allowed[64] = "";
    for (const kv_route *const *table = tables; *table; table++)
        for (const kv_route *route = *table; route->method; route++) {
            span captures[KV_MAX_CAPTURES] = {0};
            if ((owner && strcmp(route->path, owner) != 0) || !matches(route->path, path, captures))
                continue;
            owner = route->path;
            if (strcmp(route->method, wanted) == 0)
                return take(exchange, route, captures, error);
            kv_text_append(allowed, sizeof allowed, "%s%s", *allowed ? ", " : "", route->method);
        }
    if (!owner)
        return kv_fail(error, KV_NOT_FOUND, "there is no route %.200s; /v1/openapi.json lists them",
                       path);
    kv_reply_header(exchange, MHD_HTTP_HEADER_ALLOW, allowed);
    return kv_fail(error, KV_WRONG_METHOD, "%.200s takes %s, not %.16s", path, allowed, method);
}
