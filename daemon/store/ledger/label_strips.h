/* Which label each set has under a key, packed for a strip of sets at a time. Where every job has
 * labels of its own, a row for each set would be too slow to read. */
#pragma once

#include "daemon/store/sql/db.h"

enum { KV_STRIP_SETS = 256 };

/* It is stored without the labels that no code stands for. */
typedef struct {
    uint8_t codes[KV_STRIP_SETS];  /* by set */
    int32_t labels[KV_STRIP_SETS]; /* by code: a row of `labels`, or 0 */
} kv_strip;

/* `key` is a row of `label_keys`. A strip is `full` if its last set exists. */
void kv_strip_read(kv_db *db, int64_t key, int64_t first_set, bool full, kv_strip *strip);

/* Packs the strips from that set on, which have just become full; or all the full ones. */
void kv_strips_pack(kv_db *db, int64_t first_set);
void kv_strips_pack_all(kv_db *db);
