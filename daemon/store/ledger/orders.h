/* A segment's entries sorted by one field and cut into slices, so that a search for a few of the
 * field's values reads little else. */
#pragma once

#include "daemon/store/ledger/tree.h"

enum { KV_ORDERS = 6, KV_MOST_SLICES = 1024 };

typedef struct {
    bool found;
    bool few;     /* so that looking for a better way would cost more than it saves */
    int64_t cost; /* in entries: of these slices or, if none were found, the most that was asked */
    int count;
    int64_t blocks[KV_MOST_SLICES];
} kv_slices;

/* The slices that may pass the sieve, in the order that costs least, unless that is over `most`. */
void kv_slices_find(kv_db *db, int64_t node, const kv_zone *zone, const kv_sieve *sieve,
                    int64_t most, kv_slices *slices);

/* Writes the Nth, unless the leaves serve as well. */
void kv_order_write(kv_db *db, int64_t node, const kv_zone *zone, int nth);
