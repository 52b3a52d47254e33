/* A segment's entries sorted by one field and cut into slices, so that a search for a few of the
 * field's values reads little else. */
#pragma once

#include "daemon/store/ledger/tree.h"

enum { KV_ORDERS = 6, KV_MOST_SLICES = 1024, KV_NO_BLOCK = -1 };
extern const kv_entry_field kv_ordered_fields[KV_ORDERS];

/* A slice is read whole, and a leaf only in the columns used. So slices pay only while they have
 * under a third of the segment, and a value that has more is given no block. */
enum { KV_SLICE_GAIN = 3 };

/* An order's directory is an array of these. Each reaches up to the next one's `low`. */
typedef struct {
    int64_t low;
    int32_t count;
    int32_t block; /* counted from the order's first */
} kv_slice;

/* Fetching a slice costs about as much as this many entries, so rarer values share one. Any two
 * neighbours have at least as many, which bounds their number. */
static inline int kv_usual_slice(const kv_zone *zone) {
    return (int)(zone->count / (KV_MOST_SLICES / 2) + 1);
}

typedef struct {
    bool found;
    bool few;     /* so that looking for a better way would cost more than it saves */
    int64_t cost; /* in entries: of these slices or, if none were found, the most that was asked */
    int count;
    int64_t blocks[KV_MOST_SLICES];
} kv_slices;

/* The slices that may meet the criteria, in the order that costs least, unless that is over `most`.
 */
void kv_slices_find(kv_db *db, int64_t node, const kv_zone *zone, const kv_criteria *criteria,
                    int64_t most, kv_slices *slices);

/* Writes the Nth, unless the leaves serve as well. */
void kv_order_write(kv_db *db, int64_t node, const kv_zone *zone, int nth);
