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

/* A length of time, such as 30h. */
bool kv_read_span(const kv_field *field, int64_t *ms);

/* When something is to end: a span from now, a time, or a date's last moment in UTC. */
bool kv_read_deadline(const kv_field *field, int64_t now_ms, int64_t *ms);
