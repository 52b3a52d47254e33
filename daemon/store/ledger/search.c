#include "daemon/store/ledger/tree.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/store/ledger/orders.h"
#include "daemon/store/ledger/rollups.h"

#include <stdlib.h>
#include <sys/param.h>

typedef struct {
    kv_db *db;
    const kv_criteria *criteria;
    kv_batch_visitor *visit;
    void *context;
    sqlite3_blob *leaf; /* opened for the first, and moved on from there */
    unsigned char *leaf_bytes;
} search;

enum { MOST_LEAF_BYTES = (KV_LEAF_ENTRIES + 1) * sizeof(kv_entry) };

/* A larger rollup costs more to look through than it is likely to save. */
enum { MOST_CELLS_TO_RULE_OUT = 4096 };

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
    kv_criteria_visit(self->criteria, &block, KV_ALL_DETAILS, self->visit, self->context);
}

static bool may_match(const search *self, int64_t node, int64_t tested, int64_t most_cells) {
    kv_rollup rollup = kv_rollup_find(self->db, node, 0, tested & ~KV_BY_JOB,
                                      MIN(most_cells, MOST_CELLS_TO_RULE_OUT));
    kv_block block;
    kv_batch batch = {.count = 0};
    if (!rollup.block || !kv_view_read(self->db, rollup.block, &block))
        return true;
    for (int first = 0; !batch.count && first < block.zone.count; first += KV_BATCH)
        kv_criteria_select(self->criteria, &block, rollup.details, first, &batch);
    return batch.count;
}

static void visit_view(const search *self, int64_t id, int64_t details) {
    kv_block block;
    if (self->criteria->outcomes && kv_view_read(self->db, id, &block))
        kv_criteria_visit(self->criteria, &block, details, self->visit, self->context);
}

/* False if its children are still to be searched. */
static bool visit_views(const search *self, int64_t node, const kv_zone *zone) {
    int64_t tested = kv_criteria_details(self->criteria, zone),
            needed = tested | self->criteria->shown;
    kv_rollup rollup = {0};
    if (!(needed & KV_BY_JOB))
        rollup = kv_rollup_find(self->db, node, needed, 0, zone->count);
    kv_slices slices;
    kv_slices_find(self->db, node, zone, self->criteria, rollup.block ? rollup.cells : zone->count,
                   &slices);
    if (rollup.block && !slices.found) {
        visit_view(self, rollup.block, rollup.details);
        return true;
    }
    if (!slices.few && !may_match(self, node, tested, slices.cost))
        return true;
    for (int i = slices.count - 1; i >= 0; i--)
        visit_view(self, slices.blocks[i], KV_ALL_DETAILS);
    return slices.found;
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
    nodes->high = kv_node_family(*node).low - 1;
    return true;
}

static void search_nodes(search *self, kv_range nodes) {
    kv_zone zone;
    for (int64_t node; self->criteria->outcomes && next_node(self->db, &nodes, &node, &zone);) {
        if (kv_criteria_misses(self->criteria, &zone))
            continue;
        if (!kv_node_level(node))
            visit_leaf(self, node, &zone);
        else if (kv_node_level(node) < KV_SEGMENT_LEVEL || !visit_views(self, node, &zone))
            nodes.high = node - 1;
    }
    sqlite3_blob_close(self->leaf);
    free(self->leaf_bytes);
}

kv_zone kv_ledger_zone(kv_db *db) {
    kv_zone all = kv_zone_of(NULL, 0), zone;
    kv_range nodes = kv_book_nodes(KV_JOB_BOOK);
    for (int64_t node; next_node(db, &nodes, &node, &zone);)
        kv_zone_merge(&all, &zone);
    return all;
}

void kv_ledger_search(kv_db *db, const kv_criteria *criteria, kv_batch_visitor *visit,
                      void *context) {
    search_nodes(&(search){db, criteria, visit, .context = context}, kv_book_nodes(criteria->book));
}

void kv_ledger_search_in(kv_db *db, int64_t node, const kv_criteria *criteria,
                         kv_batch_visitor *visit, void *context) {
    search_nodes(&(search){db, criteria, visit, .context = context}, kv_node_family(node));
}

/* Rollups can tell whole days, so the broken days at a period's ends are searched apart. */
void kv_ledger_search_for_sums(kv_db *db, kv_criteria *criteria, kv_batch_visitor *visit,
                               void *context) {
    kv_range period = criteria->ranges[KV_AT_CREATED], parts[3];
    kv_range days = {roundup(period.low, KV_DAY_MS), period.high};
    if (period.high < INT64_MAX)
        days.high -= (period.high + 1) % KV_DAY_MS;
    int count = 0;
    parts[count++] = days = days.low <= days.high ? days : period;
    if (period.low < days.low)
        parts[count++] = (kv_range){period.low, days.low - 1};
    if (days.high < period.high)
        parts[count++] = (kv_range){days.high + 1, period.high};
    for (int i = 0; i < count; i++) {
        criteria->ranges[KV_AT_CREATED] = period;
        kv_criteria_narrow_period(criteria, parts[i]);
        kv_ledger_search(db, criteria, visit, context);
    }
}
