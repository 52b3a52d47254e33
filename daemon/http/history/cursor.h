/* A place in a list, as clients hold it. It carries a checksum, so that one which is made up,
 * garbled or another list's is refused. That guards against mistakes, and is no secret. */
#pragma once

#include "daemon/store/query.h"

typedef struct {
    char text[40];
} kv_cursor;

/* `list` is the list's name. A place among counts also depends on the filter's group keys. */
kv_cursor kv_cursor_write(const char *list, const kv_filter *filter, int64_t place);

/* Without a cursor, the place is 0. */
bool kv_cursor_read(const char *list, const kv_filter *filter, const char *text_or_null,
                    int64_t *place, kv_error *error);
