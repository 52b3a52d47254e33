#include "daemon/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

void kv_text_append_list(char *text, size_t size, const char *format, va_list arguments) {
    size_t used = strlen(text);
    if ((size_t)vsnprintf(text + used, size - used, format, arguments) < size - used)
        return;
    size_t end = size - 1;
    while (end > used && (text[end - 1] & 0xc0) == 0x80)
        end--;
    if (end > used && (text[end - 1] & 0x80))
        text[end - 1] = '\0';
}

void kv_text_append(char *text, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(text, size, format, arguments);
    va_end(arguments);
}

enum { COMPARED_LENGTH = 48 };

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Edits from one word to the other, in any letter case. Swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b) {
    size_t rows = strnlen(a, COMPARED_LENGTH), columns = strnlen(b, COMPARED_LENGTH);
    size_t edits[COMPARED_LENGTH + 1][COMPARED_LENGTH + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            size_t differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            edits[i][j] = smaller(edits[i - 1][j - 1] + differs,
                                  smaller(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                edits[i][j] = smaller(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    return edits[rows][columns];
}

/* A typo changes at most about a third of a word. The start of a name counts as one edit. */
void kv_suggestion_offer(kv_suggestion *suggestion, const char *known) {
    size_t length = strnlen(suggestion->typed, COMPARED_LENGTH);
    size_t distance = edit_distance(suggestion->typed, known);
    if (length >= 3 && strncasecmp(suggestion->typed, known, length) == 0)
        distance = smaller(distance, 1);
    if (3 * distance <= length + (distance == 1) &&
        (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
    kv_text_append(suggestion->known, sizeof suggestion->known, "%s%s",
                   suggestion->known[0] ? ", " : "", known);
}

kv_hint kv_suggestion_hint(const kv_suggestion *suggestion) {
    kv_hint hint = {""};
    if (suggestion->nearest)
        kv_text_append(hint.text, sizeof hint.text, "; did you mean \"%s\"?", suggestion->nearest);
    else if (suggestion->listed_by)
        kv_text_append(hint.text, sizeof hint.text, "; %s lists them", suggestion->listed_by);
    else if (strlen(suggestion->known) < sizeof suggestion->known - 1)
        kv_text_append(hint.text, sizeof hint.text, "; the choices are %s", suggestion->known);
    return hint;
}

bool kv_is_external(const char *backend) {
    return strcmp(backend, "external") == 0 ||
           strncmp(backend, "external:", strlen("external:")) == 0;
}
