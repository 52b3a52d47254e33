/* What a transaction holds in memory, so that a group of jobs shares its statements. */
#pragma once

#include "daemon/base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <xxhash.h>

/* One kernel in one place. */
typedef struct {
    int64_t id, kernel, place;
} kv_series;

/* Where an observation lies among its case's. */
typedef struct {
    int64_t ran_ms;
    char job_id[KV_UUID_SIZE];
} kv_moment;

/* What has happened to one host's observations of a case. */
typedef struct {
    int64_t seq, place;
    int64_t earliest_ms; /* of those that were added; INT64_MIN if any was taken out */
    bool passed;         /* one that was added is a pass */
} kv_case_news;

/* A rollback zeroes it. */
typedef struct {
    int entry_count;
    XXH128_hash_t series_hash;
    kv_series series;       /* the last to be looked up */
    kv_case_news open_case; /* its update waits until another case or host is met */
    int64_t open_pace;      /* and so does that of a series of times, from a moment on */
    kv_moment open_pace_from;
} kv_pending;
