/* What a transaction holds in memory, so that a group of jobs shares its statements. */
#pragma once

#include "daemon/store/ledger/block.h"
#include "daemon/store/observations.h"
#include "daemon/store/records.h"

#include <xxhash.h>

/* One kernel in one place. */
typedef struct {
    int64_t id, kernel, place;
} kv_series;

/* A row of `cases`, whose update waits until another case is met. */
typedef struct {
    XXH128_hash_t name;
    int64_t seq; /* 0 if there is none */
    int64_t series, labels, created_ms;
    char last_id[KV_UUID_SIZE];
    kv_observations recent;
    int stored_status;
    int64_t stored_series;
} kv_open_case;

/* A rollback zeroes it. */
typedef struct {
    int entry_count;
    XXH128_hash_t series_name;
    kv_series series; /* the last to be looked up */
    kv_open_case open_case;
} kv_pending;
