#include "daemon/wire/field.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char spaces[] = " \t\r\n";

static bool read_it_all(const char *text, const char *end) {
    return end > text && end[strspn(end, spaces)] == '\0';
}

/* A decimal integer keeps every digit. strtod reads the rest: hex floats, "nan" and "inf" too. */
static bool parse_number(const char *text, kv_number *number) {
    char *end;
    errno = 0;
    int64_t integer = strtoll(text, &end, 10);
    if (!errno && read_it_all(text, end) && (integer != 0 || !strchr(text, '-'))) {
        *number = kv_number_integer(integer);
        return true;
    }
    errno = 0;
    uint64_t large = strtoull(text, &end, 10);
    if (!errno && read_it_all(text, end) && !strchr(text, '-')) {
        *number = kv_number_unsigned(large);
        return true;
    }
    errno = 0;
    *number = kv_number_real(strtod(text, &end));
    return read_it_all(text, end) && !(errno == ERANGE && isinf(number->real));
}

static bool as_number(const json_t *json, kv_number *number) {
    if (json_is_integer(json))
        *number = kv_number_integer(json_integer_value(json));
    else if (json_is_real(json))
        *number = kv_number_real(json_real_value(json));
    else
        return json_is_string(json) && parse_number(json_string_value(json), number);
    return true;
}

/* A large real is refused, as the digits that were typed may be lost. */
static bool as_integer(const json_t *json, int64_t *integer) {
    kv_number number;
    if (!as_number(json, &number))
        return false;
    *integer = number.integer;
    return (number.is_integer && !number.excess) ||
           (number.real == trunc(number.real) && fabs(number.real) <= KV_MAX_EXACT_INTEGER);
}

bool kv_field_is_number(const kv_field *field) {
    kv_number number;
    return as_number(field->json, &number);
}

bool kv_read_number(const kv_field *field, kv_number *number) {
    if (json_is_boolean(field->json)) {
        *number = kv_number_integer(json_is_true(field->json));
        return true;
    }
    return !field->json || as_number(field->json, number) ||
           kv_field_must_be(field, "a number, \"nan\", \"inf\", \"-inf\" or a hex float");
}

bool kv_read_real(const kv_field *field, double *real) {
    kv_number number;
    if (!field->json)
        return true;
    if (!as_number(field->json, &number) || isnan(number.real))
        return kv_field_must_be(field, "a number");
    *real = number.real;
    return true;
}

bool kv_read_integer(const kv_field *field, int64_t low, int64_t high, int64_t *integer) {
    if (!field->json || (as_integer(field->json, integer) && *integer >= low && *integer <= high))
        return true;
    char wanted[80] = "a whole number";
    if (low > INT64_MIN)
        kv_text_append(wanted, sizeof wanted, " from %" PRId64, low);
    if (high < INT64_MAX)
        kv_text_append(wanted, sizeof wanted, " to %" PRId64, high);
    else if (low > INT64_MIN)
        kv_text_append(wanted, sizeof wanted, " up");
    return kv_field_must_be(field, wanted);
}

static bool parse_unsigned(const char *text, uint64_t *value) {
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strpbrk(text, "xX") ? 16 : 10);
    return !errno && read_it_all(text, end) && !strchr(text, '-');
}

bool kv_read_seed(const kv_field *field, uint64_t *seed) {
    const char *text = json_string_value(field->json);
    int64_t integer;
    if (!field->json || (text && parse_unsigned(text, seed)))
        return true;
    if (!as_integer(field->json, &integer) || integer < 0)
        return kv_field_must_be(field,
                                "a whole number from 0 to 2^64-1 (a string, if it is large)");
    *seed = (uint64_t)integer;
    return true;
}

bool kv_read_flag(const kv_field *field, bool *flag) {
    const char *text = json_string_value(field->json);
    int64_t integer;
    if (!field->json)
        return true;
    if (json_is_boolean(field->json))
        *flag = json_is_true(field->json);
    else if (text && kv_words_contain("true yes false no", text))
        *flag = kv_words_contain("true yes", text);
    else if (as_integer(field->json, &integer) && (integer == 0 || integer == 1))
        *flag = integer;
    else
        return kv_field_must_be(field, "true or false");
    return true;
}

bool kv_read_shape(const kv_field *field, kv_shape *shape) {
    if (!field->json)
        return true;
    if (kv_field_is_number(field)) {
        shape->rank = 1;
        return kv_read_integer(field, 0, INT64_MAX, shape->extents);
    }
    if (!json_is_array(field->json))
        return kv_field_must_be(field, "a list of whole numbers, such as [2,4]");
    if (json_array_size(field->json) > KV_MAX_RANK)
        return kv_field_fail(field, "has %zu axes, and the rank's limit is %d",
                             json_array_size(field->json), KV_MAX_RANK);
    shape->rank = (int)json_array_size(field->json);
    for (int axis = 0; axis < shape->rank; axis++) {
        kv_field extent = kv_field_item(field, (size_t)axis);
        if (!kv_read_integer(&extent, 0, INT64_MAX, &shape->extents[axis]))
            return false;
    }
    return true;
}
