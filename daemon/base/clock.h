#pragma once

#include <stdint.h>

enum { KV_DAY_MS = 86400000 };

/* For durations. */
uint64_t kv_monotonic_ns(void);

/* Milliseconds since the epoch. */
int64_t kv_now_ms(void);

/* RFC 3339 in UTC, with milliseconds. */
typedef struct {
    char text[40];
} kv_time_text;
kv_time_text kv_time_format(int64_t epoch_ms);
