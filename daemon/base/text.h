/* Messages in fixed buffers, names, and suggestions for typos. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* Appends to a string. What doesn't fit is cut off between UTF-8 characters. */
void kv_text_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void kv_text_append_list(char *text, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* Whether a backend's name is "external" or "external:NAME". A plugin's may start the same way. */
bool kv_is_external(const char *backend);

/* Start with {.typed = word}, offer each known name, then read `nearest`, which is NULL unless one
 * is like the word. */
typedef struct {
    const char *typed;
    const char *listed_by; /* optional: where to find names too many for a message */
    const char *nearest;
    size_t distance;
    char known[200];
} kv_suggestion;
void kv_suggestion_offer(kv_suggestion *suggestion, const char *known);

/* A message's ending: the nearest name or, with none, the known ones. */
typedef struct {
    char text[256];
} kv_hint;
kv_hint kv_suggestion_hint(const kv_suggestion *suggestion);

enum { KV_UUID_SIZE = 37 };
