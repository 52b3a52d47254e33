#include "daemon/wire/writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_SIZE = 32 };

static void write_whole(kv_writer *out, const char *key, bool negative, uint64_t magnitude,
                        const char *suffix) {
    char text[TEXT_SIZE], *first = text + sizeof text - sizeof ".0";
    stpcpy(first, suffix);
    bool is_exact = magnitude <= KV_MAX_EXACT_INTEGER;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--first = '-';
    (is_exact ? kv_write_verbatim : kv_write_text)(out, key, first);
}

void kv_write_integer(kv_writer *out, const char *key, int64_t value) {
    write_whole(out, key, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, "");
}

void kv_write_unsigned(kv_writer *out, const char *key, uint64_t value) {
    write_whole(out, key, false, value, "");
}

static bool reads_back(char *text, int digits, double value) {
    snprintf(text, TEXT_SIZE, "%.*g", digits, value);
    return strtod(text, NULL) == value;
}

/* Most figures need 16 or 17 digits, so the search starts there. A normal double's form of up to 15
 * is within one unit of the 16th, where %g has dropped trailing zeros already. */
static void spell_shortest(char *text, double value) {
    if (!reads_back(text, 16, value)) {
        snprintf(text, TEXT_SIZE, "%.17g", value);
        return;
    }
    char last = text[strcspn(text, "e") - 1];
    int digits = isnormal(value) ? 15 : 1;
    if (digits == 1 || last == '1' || last == '9')
        while (!reads_back(text, digits, value))
            digits++;
}

static void write_spelled(kv_writer *out, const char *key, char *text) {
    if (!strpbrk(text, ".e"))
        memcpy(strchr(text, '\0'), ".0", sizeof ".0");
    kv_write_verbatim(out, key, text);
}

void kv_write_real(kv_writer *out, const char *key, double value) {
    char text[TEXT_SIZE];
    if (!isfinite(value)) {
        kv_write_text(out, key, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
    } else if (fabs(value) < 1e15 && value == trunc(value)) {
        write_whole(out, key, signbit(value), (uint64_t)fabs(value), ".0");
    } else {
        spell_shortest(text, value);
        write_spelled(out, key, text);
    }
}

void kv_write_rounded(kv_writer *out, const char *key, double value) {
    char text[TEXT_SIZE];
    if (!isfinite(value) || value == 0) {
        kv_write_real(out, key, value == 0 ? 0 : value);
        return;
    }
    snprintf(text, sizeof text, "%.6g", value);
    write_spelled(out, key, text);
}

void kv_write_number(kv_writer *out, const char *key, kv_number number) {
    if (number.is_integer)
        kv_write_integer(out, key, number.integer);
    else
        kv_write_real(out, key, number.real);
}

void kv_write_numbers(kv_writer *out, const char *key, const kv_number *numbers, int64_t count) {
    kv_begin_list(out, key);
    for (int64_t i = 0; i < count; i++)
        kv_write_number(out, NULL, numbers[i]);
    kv_end_list(out);
}

void kv_write_integers(kv_writer *out, const char *key, const int64_t *integers, int count) {
    kv_begin_list(out, key);
    for (int i = 0; i < count; i++)
        kv_write_integer(out, NULL, integers[i]);
    kv_end_list(out);
}

void kv_write_shape(kv_writer *out, const char *key, const kv_shape *shape) {
    kv_write_integers(out, key, shape->extents, shape->rank);
}
