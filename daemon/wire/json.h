/* JSON text in and out, and the values that jansson can't make by itself.
 * Throughout daemon/wire, a returned json_t is a new reference and returned text is the caller's to
 * free. Nothing here keeps state, so any thread may call it. */
#pragma once

#include "daemon/base/error.h"
#include "kernels/tensor/layout.h"
#include "kernels/tensor/number.h"

#include <jansson.h>

enum { KV_MAX_NESTING = 32 };

/* Up to here a double tells each integer from its neighbours. */
#define KV_MAX_EXACT_INTEGER ((INT64_C(1) << 53) - 1)

/* A request's body, with or without a BOM. An error gives the line and column. */
json_t *kv_json_parse(const char *text, size_t size, kv_error *error);

/* Compact text on one line. Use it in place of json_dumps, which prints 0.1 with 17 digits. */
char *kv_json_dump(const json_t *json);

/* A string from any bytes: what isn't UTF-8 becomes U+FFFD. */
json_t *kv_json_text(const char *bytes);

/* A number or, where one would be invalid or lose digits in a double, a string. */
json_t *kv_json_real(double value);
json_t *kv_json_number(kv_number number);
json_t *kv_json_unsigned(uint64_t value);

json_t *kv_json_numbers(const kv_number *numbers, int64_t count);
json_t *kv_json_integers(const int64_t *integers, int count);
json_t *kv_json_shape(const kv_shape *shape);

/* The names whose bits are in the set. */
json_t *kv_json_names(unsigned set, const char *const *names, int count);

/* RFC 3339, or null for 0. */
json_t *kv_json_time(int64_t epoch_ms);

/* Takes over `value`, and sets nothing if it is NULL. `key` must be valid UTF-8. */
void kv_json_set(json_t *object, const char *key, json_t *value);

/* An RFC 9457 problem document. */
json_t *kv_problem_json(const kv_error *error);
