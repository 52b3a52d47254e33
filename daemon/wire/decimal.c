/* glibc has no shortest form, and searching for it with printf and strtod costs half as much as
 * judging a small job. A long double has the bits to settle all but about one value in 100. */
#include "daemon/wire/decimal.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Writes the digits backwards from `end`, and gives the first. */
static char *put_digits(char *end, int64_t digits, int at_least) {
    for (; digits || at_least > 0; digits /= 10, at_least--)
        *--end = (char)('0' + digits % 10);
    return end;
}

/* digits * 10^exponent, with the sign of `value`. */
static kv_decimal spell(double value, int64_t digits, int exponent) {
    for (; digits && digits % 10 == 0; digits /= 10)
        exponent++;
    char row[64], *end = row + sizeof row / 2;
    memset(row, '0', sizeof row);
    char *first = put_digits(end, digits, 1);
    int power = (int)(end - first) - 1 + exponent;
    bool plain = power >= -4 && power < 15;
    char *point = plain ? end + exponent : first + 1;
    first = first < point ? first : point - 1;
    end = plain && end <= point ? point + 1 : end;

    kv_decimal out = {"-"};
    char *next = mempcpy(out.text + (signbit(value) != 0), first, point - first);
    if (end > point)
        next = mempcpy(stpcpy(next, "."), point, end - point);
    if (!plain)
        put_digits(stpcpy(next, power < 0 ? "e-" : "e+") + 2 + (abs(power) > 99), abs(power), 2);
    return out;
}

static int exponent_for(double value, int digits) {
    return value ? (int)floor(log10(fabs(value))) + 1 - digits : 0;
}

kv_decimal kv_decimal_rounded(double value) {
    int exponent = exponent_for(value, 6);
    return spell(value, llrintl(fabs(value) * exp10l(-exponent)), exponent);
}

static kv_decimal search(double value) {
    kv_decimal out;
    int digits = isnormal(value) ? 15 : 1;
    do
        snprintf(out.text, sizeof out.text, "%.*e", digits++ - 1, fabs(value));
    while (strtod(out.text, NULL) != fabs(value));
    char *fraction = out.text + 1 + (out.text[1] == '.'), *power;
    fraction[-1] = out.text[0];
    int64_t all = strtoll(fraction - 1, &power, 10);
    return spell(value, all, (int)strtol(power + 1, NULL, 10) - (int)(power - fraction));
}

/* A decimal reads back if it is nearer than halfway to the next double. A normal double's form of
 * up to 15 digits is its 15-digit form less trailing zeros. */
kv_decimal kv_decimal_exact(double value) {
    double size = fabs(value);
    if (size < 1e15 && size == trunc(size))
        return spell(value, (int64_t)size, 0);
    int exponent = exponent_for(value, 17);
    long double scale = exp10l(-exponent), scaled = size * scale;
    long double reach = (size - nextafter(size, 0)) * scale / 2, doubt = 4 * LDBL_EPSILON * scaled;
    for (int unit = 100; unit && isnormal(value); unit /= 10) {
        int64_t digits = llrintl(scaled / unit) * unit;
        long double miss = fabsl(digits - scaled);
        if (miss < reach - doubt)
            return spell(value, digits, exponent);
        if (miss < reach + doubt)
            break;
    }
    return search(value);
}
