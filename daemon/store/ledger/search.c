#include "daemon/store/ledger/tree.h"

#include "daemon/base/memory.h"

#include <stdlib.h>

typedef struct {
    kv_db *db;
    const kv_sieve *sieve;
    kv_batch_visitor *visit;
    void *context;
    sqlite3_blob *leaf; /* opened for the first, and moved on from there */
    unsigned char *leaf_bytes;
} search;

enum { MOST_LEAF_BYTES = (KV_LEAF_ENTRIES + 1) * sizeof(kv_entry) };

bool kv_zone_read(kv_db *db, sqlite3_stmt *row, kv_zone *zone) {
    if (!kv_db_next(db, row))
        return false;
    const void *bytes = sqlite3_column_blob(row, 0);
    if (bytes && sqlite3_column_bytes(row, 0) == sizeof *zone)
        memcpy(zone, bytes, sizeof *zone);
    else
        kv_db_check(db, SQLITE_CORRUPT);
    return !db->failed;
}

bool kv_block_read(kv_db *db, sqlite3_stmt *row, kv_block *block) {
    if (!kv_zone_read(db, row, &block->zone))
        return false;
    const void *bytes = sqlite3_column_blob(row, 1);
    if (!bytes || !kv_block_open(block, bytes, sqlite3_column_bytes(row, 1)))
        kv_db_check(db, SQLITE_CORRUPT);
    return !db->failed;
}

static void fetch_from_leaf(void *source, size_t offset, size_t size) {
    search *self = source;
    if (!self->db->failed)
        kv_db_check(self->db, sqlite3_blob_read(self->leaf, self->leaf_bytes + offset, (int)size,
                                                (int)offset));
}

static bool move_to_leaf(search *self, int64_t node) {
    sqlite3 *connection = self->db->connection;
    if (self->leaf) {
        kv_db_check(self->db, sqlite3_blob_reopen(self->leaf, node));
    } else {
        kv_db_check(self->db, sqlite3_blob_open(connection, "main", "ledger", "entries", node, 0,
                                                &self->leaf));
        self->leaf_bytes = kv_allocate(MOST_LEAF_BYTES, 1);
    }
    return !self->db->failed;
}

/* Only the columns that the search comes to use are read. */
static void visit_leaf(search *self, int64_t node, const kv_zone *zone) {
    kv_block block = {.zone = *zone};
    if (!move_to_leaf(self, node))
        return;
    int size = sqlite3_blob_bytes(self->leaf);
    if (size > MOST_LEAF_BYTES || !kv_block_open(&block, self->leaf_bytes, size)) {
        kv_db_check(self->db, SQLITE_CORRUPT);
        return;
    }
    block.fetch = fetch_from_leaf;
    block.source = self;
    kv_sieve_visit(self->sieve, &block, KV_ALL_DETAILS, self->visit, self->context);
}

/* Of the node's rollups that have the most of the wanted details, opens the smallest. Gives its
 * details, or 0 if there is none with all that are required. */
static int64_t open_rollup(kv_db *db, int64_t node, int64_t required, int64_t wanted,
                           kv_block *block) {
    sqlite3_stmt *rollups = kv_db_query(
        db, "SELECT id, details FROM rollups WHERE node = ?1 AND details & ?2 = ?2 ORDER BY size",
        "ll", node, required);
    int64_t id = 0, best = 0;
    while ((!id || wanted & ~best) && kv_db_next(db, rollups)) {
        int64_t details = sqlite3_column_int64(rollups, 1);
        if (!id || __builtin_popcountll(details & wanted) > __builtin_popcountll(best & wanted)) {
            id = sqlite3_column_int64(rollups, 0);
            best = details;
        }
    }
    if (!id)
        return 0;
    sqlite3_stmt *row = kv_db_query(db, "SELECT zone, entries FROM rollups WHERE id = ?", "l", id);
    return kv_block_read(db, row, block) ? best : 0;
}

static bool may_match(const search *self, int64_t node, int64_t tested) {
    kv_block block;
    kv_batch batch = {.count = 0};
    int64_t details = open_rollup(self->db, node, 0, tested & ~KV_BY_JOB, &block);
    for (int first = 0; details && !batch.count && first < block.zone.count; first += KV_BATCH)
        kv_sieve_sift(self->sieve, &block, details, first, &batch);
    return !details || batch.count;
}

/* Whether its children are still to be searched. */
static bool visit_parent(const search *self, int64_t node, const kv_zone *zone) {
    kv_block block;
    int64_t tested = kv_sieve_details(self->sieve, zone), needed = tested | self->sieve->shown;
    int64_t details = needed & KV_BY_JOB ? 0 : open_rollup(self->db, node, needed, 0, &block);
    if (!details)
        return may_match(self, node, tested);
    kv_sieve_visit(self->sieve, &block, details, self->visit, self->context);
    return false;
}

/* Falling ids go from a parent to its last child, and from a leaf to the tree before it. This gives
 * the last node in the range, and takes it out with its descendants. */
static bool next_node(kv_db *db, kv_range *nodes, int64_t *node, kv_zone *zone) {
    sqlite3_stmt *row = kv_db_query(
        db, "SELECT zone, node FROM ledger WHERE node BETWEEN ? AND ? ORDER BY node DESC", "ll",
        nodes->low, nodes->high);
    if (!kv_zone_read(db, row, zone))
        return false;
    *node = sqlite3_column_int64(row, 1);
    nodes->high = kv_node_descendants(*node).low - 1;
    return true;
}

static void search_nodes(search *self, kv_range nodes) {
    kv_zone zone;
    for (int64_t node; self->sieve->outcomes && next_node(self->db, &nodes, &node, &zone);) {
        if (kv_sieve_misses(self->sieve, &zone))
            continue;
        if (!kv_node_level(node))
            visit_leaf(self, node, &zone);
        else if (visit_parent(self, node, &zone))
            nodes.high = node - 1;
    }
    sqlite3_blob_close(self->leaf);
    free(self->leaf_bytes);
}

bool kv_ledger_rolls_up(kv_db *db, int64_t details) {
    kv_range nodes = kv_book_nodes(KV_JOB_BOOK);
    int64_t largest = 0;
    kv_zone zone;
    for (int64_t node; next_node(db, &nodes, &node, &zone);)
        largest = kv_node_level(node) > kv_node_level(largest) ? node : largest;
    return kv_db_integer(db, "SELECT 1 FROM rollups WHERE node = ?1 AND details & ?2 = ?2", "ll",
                         largest, details);
}

kv_zone kv_ledger_zone(kv_db *db) {
    kv_zone all = kv_zone_of(NULL, 0), zone;
    kv_range nodes = kv_book_nodes(KV_JOB_BOOK);
    for (int64_t node; next_node(db, &nodes, &node, &zone);)
        kv_zone_merge(&all, &zone);
    return all;
}

void kv_ledger_search(kv_db *db, const kv_sieve *sieve, kv_batch_visitor *visit, void *context) {
    search_nodes(&(search){db, sieve, visit, .context = context}, kv_book_nodes(sieve->book));
}

void kv_ledger_search_under(kv_db *db, int64_t node, const kv_sieve *sieve, kv_batch_visitor *visit,
                            void *context) {
    search_nodes(&(search){db, sieve, visit, .context = context}, kv_node_descendants(node));
}
