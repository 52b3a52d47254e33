#include "daemon/http/history/cursor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

kv_cursor kv_cursor_write(const char *list, const kv_filter *filter, int64_t place) {
    uint64_t checksum = XXH3_64bits_withSeed(list, strlen(list), place);
    for (int i = 0; i < filter->group_key_count; i++) {
        const char *key = filter->group_keys[i];
        checksum = XXH3_64bits_withSeed(key, strlen(key), checksum);
    }
    kv_cursor cursor;
    snprintf(cursor.text, sizeof cursor.text, "%" PRId64 "-%08" PRIx32, place, (uint32_t)checksum);
    return cursor;
}

bool kv_cursor_read(const char *list, const kv_filter *filter, const char *text_or_null,
                    int64_t *place, kv_error *error) {
    *place = text_or_null ? strtoll(text_or_null, NULL, 10) : 0;
    if (!text_or_null || (*place > 0 && *place <= INT64_MAX / 2 &&
                          strcmp(text_or_null, kv_cursor_write(list, filter, *place).text) == 0))
        return true;
    return kv_invalid(error, "/cursor",
                      "cursor must be the \"next\" of an earlier page of these %s; leave it out "
                      "for the first page",
                      list);
}
