#include "daemon/wire/json.h"

#include "daemon/base/memory.h"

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
