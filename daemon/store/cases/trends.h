/* How a case that still passes has changed. */
#pragma once

#include "daemon/store/records.h"
#include "daemon/store/sql/db.h"

/* The job that speaks for a case on one host in a run. Its seq is 0 if there is none. */
typedef struct {
    int64_t seq, ns[KV_CLOCK_END];
    int outcome;
    double limit_used;
} kv_side;

bool kv_has_drifted(const kv_side *before, const kv_side *now);
bool kv_is_slower(kv_db *db, const kv_side *before, const kv_side *now);
