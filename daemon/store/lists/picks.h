/* The rows of a page: the highest seqs offered below its cursor, and one more to tell whether
 * another page follows. */
#pragma once

#include "daemon/store/filter.h"
#include "daemon/store/ledger/block.h"

typedef struct {
    int64_t *seqs; /* falling */
    int count, wanted;
    kv_range open; /* the seqs that could still get in */
} kv_picks;

kv_picks kv_picks_for(const kv_page *page);

static inline bool kv_picks_would_take(const kv_picks *picks, int64_t seq) {
    return picks->open.low <= seq && seq <= picks->open.high;
}

void kv_picks_offer(kv_picks *picks, int64_t seq);

/* Consumes a query for x.seq that ends in a condition, and offers its best rows. */
void kv_picks_offer_rows(kv_db *db, kv_picks *picks, sqlite3_str *sql);

/* Visits the text that `item_sql` gives for the time and each seq, sets the cursor, and frees the
 * picks. */
bool kv_picks_deliver(kv_db *db, kv_picks *picks, const char *item_sql, kv_page *page,
                      kv_error *error);
