/* JSON text in and out.
 * Throughout daemon/wire, a returned json_t is a new reference and returned text is the caller's to
 * free. Nothing here keeps state, so any thread may call it. */
#pragma once

#include "daemon/base/error.h"
#include "kernels/tensor/layout.h"
#include "kernels/tensor/number.h"

#include <jansson.h>

/* Parsed, JSON can take 80 times its size, so its values have a limit too. A job's document has its
 * result beside what was posted. */
enum {
    KV_MAX_NESTING = 32,
    KV_MAX_JSON_VALUES = 2000000,
    KV_MAX_DOCUMENT_VALUES = KV_MAX_JSON_VALUES + 100000
};

/* Up to here a double tells each integer from its neighbours. */
#define KV_MAX_EXACT_INTEGER ((INT64_C(1) << 53) - 1)

/* A request's body, with or without a BOM. An error gives the line and column. */
json_t *kv_json_parse(const char *text, size_t size, kv_error *error);

/* Without parsing: at least the number of values in the text, with an object's own counted twice.
 */
int64_t kv_json_count_values(const char *text, size_t size);

/* kv_json_parse, unless the body has more than KV_MAX_JSON_VALUES. */
json_t *kv_posted_json(const char *text, size_t size, kv_error *error);

/* A document from the store. Older releases imported ones with any number of values; in those, each
 * huge list or object reads as the string "omitted". */
json_t *kv_document_parse(const char *text, kv_error *error);

/* Compact text on one line. Use it in place of json_dumps, which prints 0.1 with 17 digits. */
char *kv_json_dump(const json_t *json);

/* A string from any bytes: what isn't UTF-8 becomes U+FFFD. */
json_t *kv_json_text(const char *bytes);
