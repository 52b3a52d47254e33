#include "daemon/store/ledger/tree.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

static void add_parent(kv_db *db, int64_t node) {
    kv_zone zone = kv_zone_of(NULL, 0), child_zone;
    int64_t stride = kv_node_stride(kv_node_level(node) - 1);
    for (int i = 0; i < KV_CHILDREN; i++) {
        sqlite3_stmt *child =
            kv_db_query(db, "SELECT zone FROM ledger WHERE node = ?", "l", node - 1 - i * stride);
        if (kv_zone_read(db, child, &child_zone))
            kv_zone_merge(&zone, &child_zone);
    }
    kv_db_run(db, "INSERT INTO ledger VALUES (?, ?, NULL)", "lb", node, &zone, (int)sizeof zone);
    if (kv_node_level(node) >= KV_SEGMENT_LEVEL)
        kv_views_request(db, node);
}

static void write_leaf(kv_db *db, int64_t leaf, const kv_entry *entries, int count) {
    kv_block_write(db, "REPLACE INTO ledger VALUES (?, ?, ?)", leaf, entries, count);
    if (count < db->leaf_entries)
        return;
    for (int level = 1; level <= KV_TOP_LEVEL && (leaf + KV_LEVELS) % kv_node_stride(level) == 0;
         level++)
        add_parent(db, leaf + level);
}

/* The leaf that takes more entries, of the late or of the timely ones. */
typedef struct {
    int64_t node;
    kv_entry *entries; /* NULL until it is read */
    int count;
} open_leaf;

/* The leaf comes with the lowest id that it may have. */
static void read_leaf(kv_db *db, open_leaf *leaf) {
    kv_block block;
    int64_t last = kv_db_integer(db, "SELECT max(node) FROM ledger WHERE node < ?", "l",
                                 leaf->node + KV_SHELF_NODES);
    leaf->node = MAX(leaf->node, last - kv_node_level(last));
    leaf->entries = kv_reallocate(NULL, KV_LEAF_ENTRIES, sizeof *leaf->entries);
    sqlite3_stmt *row =
        kv_db_query(db, "SELECT zone, entries FROM ledger WHERE node = ?", "l", leaf->node);
    int count = kv_block_read(db, row, &block) ? (int)block.zone.count : 0;
    if (count >= db->leaf_entries)
        leaf->node += KV_LEVELS;
    else
        leaf->count = count;
    if (leaf->count)
        kv_block_unpack(&block, leaf->entries);
    sqlite3_reset(row);
}

static void add_to_leaf(kv_db *db, open_leaf *leaf, const kv_entry *entry) {
    if (!leaf->entries)
        read_leaf(db, leaf);
    leaf->entries[leaf->count++] = *entry;
    if (leaf->count < db->leaf_entries)
        return;
    write_leaf(db, leaf->node, leaf->entries, leaf->count);
    leaf->node += KV_LEVELS;
    leaf->count = 0;
}

static void close_leaf(kv_db *db, open_leaf *leaf) {
    if (leaf->count)
        write_leaf(db, leaf->node, leaf->entries, leaf->count);
    free(leaf->entries);
}

/* An entry is late if one that is over a day newer came before it. A clock that runs ahead mustn't
 * make all the others so. */
void kv_ledger_append(kv_db *db, kv_book book, const kv_entry *entries, int count) {
    kv_range nodes = kv_book_nodes(book);
    open_leaf late = {.node = nodes.low}, timely = {.node = nodes.low + KV_SHELF_NODES};
    kv_zone zone = {0};
    sqlite3_stmt *last =
        kv_db_query(db, "SELECT zone FROM ledger WHERE node BETWEEN ? AND ? ORDER BY node DESC",
                    "ll", nodes.low, nodes.high);
    kv_zone_read(db, last, &zone);
    sqlite3_reset(last);
    int64_t newest = zone.ranges[KV_AT_CREATED].high, now = kv_now_ms();
    for (const kv_entry *entry = entries; entry < entries + count; entry++) {
        newest = MAX(newest, entry->at[KV_AT_CREATED]);
        add_to_leaf(db, entry->at[KV_AT_CREATED] < MIN(newest, now) - KV_DAY_MS ? &late : &timely,
                    entry);
    }
    close_leaf(db, &late);
    close_leaf(db, &timely);
}
