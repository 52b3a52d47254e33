/* The ledger: an entry for each finished job, in the order that they finished, kept for good.
 *
 * Leaves hold the entries. Each four full nodes of one level get a parent, which has their zone and
 * never changes. A parent of 64 leaves is a segment, and has two more views of its entries:
 *
 * - rollups, where they are added up under fewer details. Higher nodes have these too;
 * - orders, where they are sorted by one field and cut into slices.
 *
 * A search passes over a node that its zone or a rollup shows to have no match. Otherwise it reads
 * the smallest of a rollup that is detailed enough, the slices that may match, and the children.
 *
 * Entries that come late, such as an old export's, would widen the times of every zone. They have
 * leaves and parents of their own, with lower ids than all the others. */
#pragma once

#include "daemon/store/ledger/criteria.h"

enum { KV_LEAF_ENTRIES = KV_BATCH, KV_CHILDREN = 4 };
enum { KV_SEGMENT_LEVEL = 3, KV_SEGMENT_LEAVES = 64, KV_TOP_LEVEL = 5, KV_LEVELS = 8 };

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

/* The ids of a node and of those under it. */
static inline kv_range kv_node_family(int64_t node) {
    int level = kv_node_level(node);
    return (kv_range){node - level - kv_node_stride(level) + KV_LEVELS, node};
}

/* Reads a row's first column into the zone, or its first two into the block. A row that doesn't fit
 * fails the connection. */
bool kv_zone_read(kv_db *db, sqlite3_stmt *row, kv_zone *zone);
bool kv_block_read(kv_db *db, sqlite3_stmt *row, kv_block *block);

/* Packs the entries, and runs a statement that takes the id, their zone and their bytes. */
void kv_block_write(kv_db *db, const char *sql, int64_t id, const kv_entry *entries, int count);

/* A rollup's or a slice's block, by its id. One that is read lasts until the next is. */
int64_t kv_view_write(kv_db *db, const kv_entry *entries, int count);
bool kv_view_read(kv_db *db, int64_t id, kv_block *block);

/* Visits the entries that meet the criteria, latest nodes first: all of their book, or a node's. */
void kv_ledger_search(kv_db *db, const kv_criteria *criteria, kv_batch_visitor *visit,
                      void *context);
void kv_ledger_search_in(kv_db *db, int64_t node, const kv_criteria *criteria,
                         kv_batch_visitor *visit, void *context);

/* For a visitor that only adds up, and so minds no order. It uses up the criteria. */
void kv_ledger_search_for_sums(kv_db *db, kv_criteria *criteria, kv_batch_visitor *visit,
                               void *context);

/* Of all the jobs. */
kv_zone kv_ledger_zone(kv_db *db);

/* Takes any number, but costs about as much for one as for a leaf's worth. */
void kv_ledger_append(kv_db *db, kv_book book, const kv_entry *entries, int count);

/* Notes that a parent lacks its views; and takes one step towards those that are lacking, or clears
 * the connection's `views_due`. */
void kv_views_request(kv_db *db, int64_t node);
void kv_views_advance(kv_db *db);
