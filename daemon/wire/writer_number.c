#include "daemon/wire/writer.h"

#include "daemon/wire/decimal.h"

#include <math.h>

static void write_whole(kv_writer *out, const char *key, bool negative, uint64_t magnitude) {
    char text[24] = "", *first = text + sizeof text - 1;
    bool is_exact = magnitude <= KV_MAX_EXACT_INTEGER;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--first = '-';
    (is_exact ? kv_write_verbatim : kv_write_text)(out, key, first);
}

void kv_write_integer(kv_writer *out, const char *key, int64_t value) {
    write_whole(out, key, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void kv_write_unsigned(kv_writer *out, const char *key, uint64_t value) {
    write_whole(out, key, false, value);
}

void kv_write_real(kv_writer *out, const char *key, double value) {
    if (isfinite(value))
        kv_write_verbatim(out, key, kv_decimal_exact(value).text);
    else
        kv_write_text(out, key, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

void kv_write_rounded(kv_writer *out, const char *key, double value) {
    if (isfinite(value) && value != 0)
        kv_write_verbatim(out, key, kv_decimal_rounded(value).text);
    else
        kv_write_real(out, key, value == 0 ? 0 : value);
}

void kv_write_number(kv_writer *out, const char *key, kv_number number) {
    if (number.is_integer && number.excess)
        kv_write_unsigned(out, key, (uint64_t)kv_number_widened(number));
    else if (number.is_integer)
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
