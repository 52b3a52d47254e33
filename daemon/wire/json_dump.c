/* jansson has one precision for a whole document, so it can't print each number's shortest form. */
#include "daemon/wire/json.h"

#include "daemon/base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *text;
    size_t used, capacity;
} buffer;

static int put(const char *text, size_t size, void *destination) {
    buffer *out = destination;
    if (out->used + size > out->capacity) {
        out->capacity = 2 * (out->used + size);
        out->text = kv_reallocate(out->text, out->capacity, 1);
    }
    memcpy(out->text + out->used, text, size);
    out->used += size;
    return 0;
}

/* A normal double's shortest form of up to 15 digits is its 15-digit form less trailing zeros. */
static void put_real(buffer *out, double value) {
    char text[40];
    for (int digits = fpclassify(value) == FP_SUBNORMAL ? 1 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    put(text, strlen(text), out);
    if (!strpbrk(text, ".e"))
        put(".0", 2, out);
}

static void put_string(buffer *out, const char *text, size_t size) {
    put("\"", 1, out);
    size_t plain = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        char escape[8] = {'\\', byte == '\n' ? 'n' : (char)byte};
        if (byte < ' ' && byte != '\n')
            snprintf(escape, sizeof escape, "\\u%04x", byte);
        put(text + plain, i - plain, out);
        put(escape, strlen(escape), out);
        plain = i + 1;
    }
    put(text + plain, size - plain, out);
    put("\"", 1, out);
}

static void put_value(buffer *out, const json_t *json);

static void put_array(buffer *out, const json_t *array) {
    put("[", 1, out);
    for (size_t i = 0; i < json_array_size(array); i++) {
        put(",", i > 0, out);
        put_value(out, json_array_get(array, i));
    }
    put("]", 1, out);
}

static void put_object(buffer *out, const json_t *object) {
    const char *key;
    json_t *value;
    size_t written = 0;
    put("{", 1, out);
    json_object_foreach((json_t *)object, key, value) {
        put(",", written++ > 0, out);
        put_string(out, key, strlen(key));
        put(":", 1, out);
        put_value(out, value);
    }
    put("}", 1, out);
}

static void put_value(buffer *out, const json_t *json) {
    if (json_is_object(json))
        put_object(out, json);
    else if (json_is_array(json))
        put_array(out, json);
    else if (json_is_string(json))
        put_string(out, json_string_value(json), json_string_length(json));
    else if (json_is_real(json))
        put_real(out, json_real_value(json));
    else
        json_dump_callback(json, put, out, JSON_ENCODE_ANY);
}

char *kv_json_dump(const json_t *json) {
    buffer out = {.capacity = 2048};
    out.text = kv_reallocate(NULL, out.capacity, 1);
    put_value(&out, json);
    put("", 1, &out);
    return out.text;
}
