#include "daemon/wire/json.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The length of the character at `bytes`, or 0 if it isn't one. jansson is the judge. */
static size_t character_length(const char *bytes) {
    unsigned char lead = (unsigned char)*bytes;
    if (lead < 0x80)
        return 1;
    size_t length = strnlen(bytes, 2 + (lead >= 0xe0) + (lead >= 0xf0));
    json_t *character = json_stringn(bytes, length);
    json_decref(character);
    return character ? length : 0;
}

json_t *kv_json_text(const char *bytes) {
    json_t *text = json_string(bytes);
    if (text)
        return text;
    char *mended = kv_allocate(strlen(bytes) + 1, 3), *end = mended;
    while (*bytes) {
        size_t length = character_length(bytes);
        end = length ? mempcpy(end, bytes, length) : stpcpy(end, "\xef\xbf\xbd");
        bytes += length ? length : 1;
    }
    text = json_string(mended);
    free(mended);
    return text;
}

json_t *kv_json_real(double value) {
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

json_t *kv_json_number(kv_number number) {
    if (!number.is_integer)
        return kv_json_real(number.real);
    if (number.integer >= -KV_MAX_EXACT_INTEGER && number.integer <= KV_MAX_EXACT_INTEGER)
        return json_integer(number.integer);
    return json_sprintf("%" PRId64, number.integer);
}

json_t *kv_json_unsigned(uint64_t value) {
    return value <= KV_MAX_EXACT_INTEGER ? json_integer((json_int_t)value)
                                         : json_sprintf("%" PRIu64, value);
}

json_t *kv_json_numbers(const kv_number *numbers, int64_t count) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(list, kv_json_number(numbers[i]));
    return list;
}

json_t *kv_json_integers(const int64_t *integers, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, kv_json_number(kv_number_integer(integers[i])));
    return list;
}

json_t *kv_json_shape(const kv_shape *shape) {
    return kv_json_integers(shape->extents, shape->rank);
}

json_t *kv_json_names(unsigned set, const char *const *names, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        if (set >> i & 1)
            json_array_append_new(list, json_string(names[i]));
    return list;
}

json_t *kv_json_time(int64_t epoch_ms) {
    return epoch_ms ? json_string(kv_time_format(epoch_ms).text) : json_null();
}

void kv_json_set(json_t *object, const char *key, json_t *value) {
    if (value)
        json_object_set_new_nocheck(object, key, value);
}

json_t *kv_problem_json(const kv_error *error) {
    static const char *const titles[] = {[KV_MALFORMED - 400] = "Bad Request",
                                         [KV_UNAUTHORIZED - 400] = "Unauthorized",
                                         [KV_FORBIDDEN - 400] = "Forbidden",
                                         [KV_NOT_FOUND - 400] = "Not Found",
                                         [KV_WRONG_METHOD - 400] = "Method Not Allowed",
                                         [KV_CONFLICT - 400] = "Conflict",
                                         [KV_TOO_LARGE - 400] = "Content Too Large",
                                         [KV_INVALID - 400] = "Unprocessable Content",
                                         [KV_BUSY - 400] = "Too Many Requests",
                                         [KV_INTERNAL - 400] = "Internal Server Error",
                                         [KV_UNAVAILABLE - 400] = "Service Unavailable"};
    return json_pack("{ss ss si so so}", "type", "about:blank", "title", titles[error->kind - 400],
                     "status", (int)error->kind, "detail", kv_json_text(error->detail), "pointer",
                     kv_json_text(error->pointer));
}
