#include "daemon/wire/history/times.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MINUTE_MS = 60000, HOUR_MS = 60 * MINUTE_MS, DAY_MS = 24 * HOUR_MS };
enum { TIME_SIZE = 64 };

static const char digits[] = "0123456789";
static const int64_t year_10000_ms = 253402300800000;

/* A number and its unit, such as 3d. */
static bool read_span(const char *text, int64_t *ms) {
    static const char units[] = "smhdw";
    static const int64_t unit_ms[] = {1000, MINUTE_MS, HOUR_MS, DAY_MS, 7LL * DAY_MS};
    size_t length = strspn(text, digits);
    const char *unit = length && length <= 9 ? text + length : "";
    if (strlen(unit) != 1 || !strchr(units, *unit))
        return false;
    *ms = strtoll(text, NULL, 10) * unit_ms[strchr(units, *unit) - units];
    return true;
}

static bool read_ago(const char *text, int64_t now_ms, int64_t *ms) {
    if (*text != '-' || !read_span(text + 1, ms))
        return false;
    *ms = now_ms - *ms;
    return true;
}

/* Gives what follows the date, or NULL. strptime alone takes February 31. */
static const char *read_date(const char *text, int64_t *ms) {
    struct tm date = {0};
    const char *rest = strspn(text, digits) == 4 ? strptime(text, "%Y-%m-%d", &date) : NULL;
    int day = date.tm_mday;
    *ms = timegm(&date) * 1000LL;
    return date.tm_mday == day ? rest : NULL;
}

static const char *add_fraction(const char *text, int64_t *ms) {
    if (*text != '.')
        return text;
    for (int weight = 100; isdigit((unsigned char)*++text); weight /= 10)
        *ms += weight * (*text - '0');
    return text;
}

/* Z, +01:00, +0100 or +01, perhaps after a space. An unescaped + in a URL arrives as a space. */
static bool subtract_offset(const char *text, int64_t *ms) {
    text += *text == ' ' && text[1] && strchr("+ -", text[1]);
    if (toupper((unsigned char)*text) == 'Z')
        return !text[1];
    if (!*text || !strchr("+ -", *text))
        return false;
    size_t length = strspn(text + 1, digits);
    struct tm offset = {0};
    const char *format = text[1 + length] ? "%H:%M" : length == 4 ? "%H%M" : "%H";
    const char *rest = strptime(text + 1, format, &offset);
    *ms -= (*text == '-' ? -1 : 1) * (offset.tm_hour * HOUR_MS + offset.tm_min * MINUTE_MS);
    return rest && !*rest;
}

static bool add_time(const char *text, int64_t *ms) {
    struct tm time = {0};
    const char *rest = strchr("Tt ", *text) ? strptime(text + 1, "%H:%M:%S", &time) : NULL;
    *ms += time.tm_hour * HOUR_MS + time.tm_min * MINUTE_MS + time.tm_sec * 1000;
    return rest && subtract_offset(add_fraction(rest, ms), ms);
}

/* Epoch seconds, or a date without hyphens, would pass for a time in 1970. */
static bool read_time_text(const kv_field *field, char text[TIME_SIZE]) {
    if (!kv_read_name(field, text, TIME_SIZE))
        return false;
    size_t number = strspn(text, digits);
    return number < 8 || number > 10 || text[number] ||
           kv_field_must_be(field, "epoch milliseconds (13 digits) or a date with hyphens");
}

/* A time, a date or epoch milliseconds. Only a date is longer than one millisecond. */
static bool read_absolute(const char *text, int64_t *ms, int64_t *length) {
    size_t number = strspn(text, digits);
    const char *after_date = read_date(text, ms);
    *length = after_date && !*after_date ? DAY_MS : 1;
    if (after_date)
        return !*after_date || add_time(after_date, ms);
    *ms = strtoll(text, NULL, 10);
    return number && number <= 15 && !text[number];
}

bool kv_read_period(const kv_field *field, int64_t now_ms, kv_period *period) {
    char text[TIME_SIZE] = "";
    int64_t ms, length;
    if (!field->json)
        return true;
    if (!read_time_text(field, text))
        return false;
    if (!read_absolute(text, &ms, &length) && !read_ago(text, now_ms, &ms))
        return kv_field_must_be(field,
                                "a time with its zone (2026-01-31T02:00:00Z), a date "
                                "(2026-01-31), epoch milliseconds or a time ago (-3d, -12h)");
    *period = ms < 0 ? (kv_period){0, 1} : (kv_period){ms, ms + length};
    return true;
}

bool kv_read_moment(const kv_field *field, int64_t *ms) {
    char text[TIME_SIZE] = "";
    if (!read_time_text(field, text))
        return false;
    if (!read_absolute(text, ms, &(int64_t){0}))
        return kv_field_must_be(field, "a time with its zone, such as 2026-01-31T02:00:00Z");
    return (*ms >= 0 && *ms < year_10000_ms) ||
           kv_field_must_be(field, "in the years 1970 to 9999");
}

bool kv_read_span(const kv_field *field, int64_t *ms) {
    char text[TIME_SIZE] = "";
    return !field->json ||
           (kv_read_name(field, text, TIME_SIZE) &&
            (read_span(text, ms) || kv_field_must_be(field, "a span of time, such as 30h or 8d")));
}

bool kv_read_deadline(const kv_field *field, int64_t now_ms, int64_t *ms) {
    char text[TIME_SIZE] = "";
    int64_t length;
    if (!read_time_text(field, text))
        return false;
    if (read_span(text + (*text == '+'), ms))
        *ms += now_ms;
    else if (read_absolute(text, ms, &length))
        *ms += length - 1;
    else
        return kv_field_must_be(field, "a span (30d, 12h), a date (2026-01-31) or a time with its "
                                       "zone (2026-01-31T02:00:00Z)");
    return (*ms > now_ms && *ms < year_10000_ms) ||
           kv_field_must_be(field, "in the future, and before the year 10000");
}
