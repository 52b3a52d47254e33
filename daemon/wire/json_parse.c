#include "daemon/wire/json.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { PARSE_FLAGS = JSON_REJECT_DUPLICATES | JSON_DECODE_ANY };

typedef struct {
    const char *text;
    size_t size;
} body;

/* The position after the token at `at`: a whole string, or one character. */
static size_t step(body source, size_t at) {
    if (source.text[at++] != '"')
        return at;
    while (at < source.size && source.text[at] != '"')
        at += source.text[at] == '\\' ? 2 : 1;
    return at < source.size ? at + 1 : source.size;
}

static bool is_minus_zero(body source, size_t at) {
    const char *here = source.text + at;
    return here[0] == '-' && at > 0 && at + 2 < source.size && here[1] == '0' &&
           !strchr("eE", here[-1]) && !strchr(".eE", here[2]);
}

typedef struct {
    size_t line, column;
} place;

static place place_of(body source, size_t at) {
    place found = {1, 1};
    for (size_t i = 0; i < at; i++) {
        found.line += source.text[i] == '\n';
        found.column = source.text[i] == '\n' ? 1 : found.column + 1;
    }
    return found;
}

static bool fail_too_deep(body source, size_t at, kv_error *error) {
    place where = place_of(source, at);
    return kv_fail(error, KV_MALFORMED,
                   "the JSON is nested more than %d deep at line %zu, column %zu", KV_MAX_NESTING,
                   where.line, where.column);
}

/* jansson skips a NUL byte that follows a number or a word, and text kept as it came would end
 * there. */
static bool check_no_nul(body source, kv_error *error) {
    const char *nul = memchr(source.text, '\0', source.size);
    if (!nul)
        return true;
    place where = place_of(source, (size_t)(nul - source.text));
    return kv_fail(error, KV_MALFORMED,
                   "can't read the JSON at line %zu, column %zu: it holds a NUL byte", where.line,
                   where.column);
}

static bool survey(body source, size_t *minus_zeros, kv_error *error) {
    long depth = 0;
    for (size_t at = 0; at < source.size; at = step(source, at)) {
        char here = source.text[at];
        depth += (here == '[' || here == '{') - (here == ']' || here == '}');
        if (depth > KV_MAX_NESTING)
            return fail_too_deep(source, at, error);
        *minus_zeros += is_minus_zero(source, at);
    }
    return true;
}

/* jansson reads -0 as the integer 0, which would silently spoil a test of signed zeros. */
static json_t *parse_keeping_zero_signs(body source, size_t minus_zeros) {
    char *copy = kv_allocate(source.size + 2 * minus_zeros, 1), *end = copy;
    for (size_t at = 0, next; at < source.size; at = next) {
        bool minus_zero = is_minus_zero(source, at);
        next = minus_zero ? at + 2 : step(source, at);
        end = mempcpy(end, source.text + at, next - at);
        if (minus_zero)
            end = mempcpy(end, ".0", 2);
    }
    json_t *json = json_loadb(copy, (size_t)(end - copy), PARSE_FLAGS, NULL);
    free(copy);
    return json;
}

static const char *advice(const json_error_t *failure) {
    switch (json_error_code(failure)) {
    case json_error_invalid_utf8:
        return "; save it as UTF-8";
    case json_error_numeric_overflow:
        return "; write an integer from 2^63 up as a string, and infinity as \"inf\"";
    case json_error_null_character:
        return "; text can't hold a NUL character";
    case json_error_invalid_syntax:
        if (strstr(failure->text, "'NaN'") || strstr(failure->text, "'Infinity'"))
            return "; write NaN and infinity as the strings \"nan\" and \"inf\"";
        if (strstr(failure->text, "near '/'") || strstr(failure->text, "near '#'"))
            return "; JSON has no comments";
        if (strstr(failure->text, "near '''"))
            return "; JSON takes double quotes";
        if (strstr(failure->text, "'True'") || strstr(failure->text, "'False'") ||
            strstr(failure->text, "'None'"))
            return "; write true, false and null, as json.dumps does";
        if (strstr(failure->text, "near ']'") || strstr(failure->text, "expected near '}'"))
            return "; is there a comma too many, or a value missing?";
        return "";
    default:
        return "";
    }
}

json_t *kv_json_parse(const char *text, size_t size, kv_error *error) {
    size_t bom = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, minus_zeros = 0;
    if (size == bom) {
        kv_fail(error, KV_MALFORMED, "the body is empty at line 1, column 1: send a JSON object");
        return NULL;
    }
    body source = {text + bom, size - bom};
    if (!survey(source, &minus_zeros, error))
        return NULL;
    json_error_t failure = {0};
    json_t *json = json_loadb(source.text, source.size, PARSE_FLAGS, &failure);
    if (json && !check_no_nul(source, error)) {
        json_decref(json);
        return NULL;
    }
    if (json && minus_zeros) {
        json_decref(json);
        json = parse_keeping_zero_signs(source, minus_zeros);
    }
    if (!json)
        kv_fail(error, KV_MALFORMED, "can't read the JSON at line %d, column %d: %s%s",
                failure.line, failure.column, failure.text, advice(&failure));
    return json;
}

static int values_at(char token) {
    return (token == ',') + (token == '[') + 2 * (token == '{');
}

int64_t kv_json_count_values(const char *text, size_t size) {
    body source = {text, size};
    int64_t values = 0;
    for (size_t at = 0; at < size; at = step(source, at))
        values += values_at(text[at]);
    return values;
}

static bool has_more_values(const char *text, size_t size, int64_t most) {
    return 2 * (int64_t)size > most && kv_json_count_values(text, size) > most;
}

json_t *kv_posted_json(const char *text, size_t size, kv_error *error) {
    if (!has_more_values(text, size, KV_MAX_JSON_VALUES))
        return kv_json_parse(text, size, error);
    kv_fail(error, KV_TOO_LARGE,
            "the body has more than %d JSON values; send a large tensor as an upload, and a large "
            "suite with lists or a matrix",
            KV_MAX_JSON_VALUES);
    return NULL;
}

typedef struct {
    body source;
    size_t at;
    char *end; /* of the copy */
} pruning;

/* Copies the list or object at hand, or "omitted" if it keeps more than `most` values even so.
 * Gives the number that it keeps. The store has only text that was parsed once, so the depth is
 * small. */
static int64_t copy_pruned(pruning *self, int64_t most) {
    enum { MOST_WITHIN = 1 << 16 };
    const char *text = self->source.text;
    char *start = self->end;
    int64_t values = values_at(text[self->at]);
    *self->end++ = text[self->at++];
    for (bool closed = false; !closed && self->at < self->source.size;) {
        char token = text[self->at];
        if (token == '[' || token == '{') {
            values += copy_pruned(self, MOST_WITHIN);
            continue;
        }
        size_t next = step(self->source, self->at);
        self->end = mempcpy(self->end, text + self->at, next - self->at);
        self->at = next;
        values += values_at(token);
        closed = token == ']' || token == '}';
    }
    if (values <= most)
        return values;
    self->end = stpcpy(start, "\"omitted\"");
    return 0;
}

json_t *kv_document_parse(const char *text, kv_error *error) {
    size_t size = strlen(text);
    if (!has_more_values(text, size, KV_MAX_DOCUMENT_VALUES))
        return kv_json_parse(text, size, error);
    char *copy = kv_allocate(size, 1);
    pruning self = {{text, size}, strspn(text, " \t\r\n"), copy};
    copy_pruned(&self, KV_MAX_DOCUMENT_VALUES);
    json_t *json = kv_json_parse(copy, (size_t)(self.end - copy), error);
    free(copy);
    return json;
}
