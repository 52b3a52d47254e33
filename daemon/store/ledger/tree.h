/* The ledger: an entry for each finished job, in the order that they finished, kept for good.
 *
 * Leaves hold the entries. Each four full nodes of one level get a parent, which never changes. It
 * has their zone, and rollups: their entries added up under a few sets of details. A search passes
 * over a node that its zone or a rollup shows to have no match, and takes a rollup's sums where
 * they are detailed enough. So most read a few blocks a level, and the worst reads each leaf once.
 *
 * Entries that come late, such as an old export's, would widen the times of every zone. They have
 * leaves and parents of their own, with lower ids than all the others. */
#pragma once

#include "daemon/store/ledger/sieve.h"

enum { KV_LEAF_ENTRIES = KV_BATCH, KV_CHILDREN = 4, KV_TOP_LEVEL = 5, KV_LEVELS = 8 };

#define KV_SHELF_NODES (INT64_C(1) << 40)

/* A book's ids: a shelf of them for its late entries, and one for the rest. */
static inline kv_range kv_book_nodes(kv_book book) {
    return (kv_range){2 * KV_SHELF_NODES * book, 2 * KV_SHELF_NODES * (book + 1) - 1};
}

/* A node's id is that of its last leaf plus its level, so a parent follows its descendants. */
static inline int kv_node_level(int64_t node) {
    return (int)(node % KV_LEVELS);
}

/* How far apart the ids of neighbours on a level are. */
static inline int64_t kv_node_stride(int level) {
    return (int64_t)KV_LEVELS << 2 * level;
}

/* The ids of those under a node. */
static inline kv_range kv_node_descendants(int64_t node) {
    int level = kv_node_level(node);
    return (kv_range){node - level - kv_node_stride(level) + KV_LEVELS, node - 1};
}

/* Reads a row's first column into the zone, or its first two into the block. A row that doesn't fit
 * fails the connection. */
bool kv_zone_read(kv_db *db, sqlite3_stmt *row, kv_zone *zone);
bool kv_block_read(kv_db *db, sqlite3_stmt *row, kv_block *block);

/* Visits the entries that pass the sieve, the latest blocks first: all of its book, or those under
 * a node. */
void kv_ledger_search(kv_db *db, const kv_sieve *sieve, kv_batch_visitor *visit, void *context);
void kv_ledger_search_under(kv_db *db, int64_t node, const kv_sieve *sieve, kv_batch_visitor *visit,
                            void *context);

/* Whether the jobs' largest node has a rollup with these details. */
bool kv_ledger_rolls_up(kv_db *db, int64_t details);

/* Of all the jobs. */
kv_zone kv_ledger_zone(kv_db *db);

/* Takes any number, but costs about as much for one as for a leaf's worth. */
void kv_ledger_append(kv_db *db, kv_book book, const kv_entry *entries, int count);

/* Writes a new parent's rollups. */
void kv_node_roll_up(kv_db *db, int64_t node, int64_t entry_count);
