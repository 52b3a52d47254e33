/* Times as people write them in a query or a record. */
#pragma once

#include "daemon/wire/field.h"

/* In milliseconds since the epoch, with the end left out: a whole day, or one millisecond. */
typedef struct {
    int64_t from_ms, before_ms;
} kv_period;

/* RFC 3339, a date in UTC, epoch milliseconds, or a time ago such as -3d. Times before 1970 count
 * as its first moment. */
bool kv_read_period(const kv_field *field, int64_t now_ms, kv_period *period);

/* When something happened. A time ago is refused, as nothing says from when it counts. */
bool kv_read_moment(const kv_field *field, int64_t *ms);
