/* A node's entries added up under fewer details. */
#pragma once

#include "daemon/store/ledger/tree.h"

typedef struct {
    int64_t block; /* 0 if there is no such rollup */
    int64_t details, cells;
} kv_rollup;

/* Looks among those with the required details and at most that many cells. Of the ones that have
 * the most of the wanted details, gives the smallest. */
kv_rollup kv_rollup_find(kv_db *db, int64_t node, int64_t required, int64_t wanted, int64_t most);

/* Writes those under the Nth set of label keys. False if there are fewer sets. */
bool kv_rollups_write(kv_db *db, int64_t node, int64_t entry_count, int nth);
