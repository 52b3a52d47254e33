/* What a transaction holds in memory, so that a group of jobs shares its statements. */
#pragma once

#include <stdint.h>
#include <xxhash.h>

/* One kernel in one place. */
typedef struct {
    int64_t id, kernel, place;
} kv_series;

/* A rollback zeroes it. */
typedef struct {
    int entry_count;
    XXH128_hash_t series_hash;
    kv_series series;  /* the last to be looked up */
    int64_t open_case; /* a row of `cases`, whose update waits until another case is met */
} kv_pending;
