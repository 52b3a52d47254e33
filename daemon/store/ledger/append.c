#include "daemon/store/ledger/tree.h"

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
    kv_node_roll_up(db, node, zone.count);
}

static void write_leaf(kv_db *db, int64_t leaf, const kv_entry *entries, int count) {
    size_t size;
    kv_zone zone = kv_zone_of(entries, count);
    void *bytes = kv_block_pack(&zone, entries, &size);
    kv_db_run(db, "REPLACE INTO ledger VALUES (?, ?, ?)", "lbb", leaf, &zone, (int)sizeof zone,
              bytes, (int)size);
    free(bytes);
    if (count < KV_LEAF_ENTRIES)
        return;
    for (int level = 1; level <= KV_TOP_LEVEL && (leaf + KV_LEVELS) % kv_node_stride(level) == 0;
         level++)
        add_parent(db, leaf + level);
}

/* Gives how many entries the first leaf with room has already. */
static int read_open_leaf(kv_db *db, int64_t *leaf, kv_entry *entries) {
    kv_block block;
    *leaf = kv_db_integer(db, "SELECT max(node) FROM ledger", "") / KV_LEVELS * KV_LEVELS;
    sqlite3_stmt *row =
        kv_db_query(db, "SELECT zone, entries FROM ledger WHERE node = ?", "l", *leaf);
    int count = kv_block_read(db, row, &block) ? (int)block.zone.count : 0;
    if (count >= KV_LEAF_ENTRIES) {
        *leaf += KV_LEVELS;
        count = 0;
    }
    for (int field = 0; count && field < KV_ENTRY_FIELDS; field++) {
        kv_column column = kv_block_column(&block, field);
        for (int i = 0; i < count; i++)
            entries[i].at[field] = kv_column_at(column, i);
    }
    sqlite3_reset(row);
    return count;
}

void kv_ledger_append(kv_db *db, const kv_entry *entries, int count) {
    kv_entry *held = kv_reallocate(NULL, KV_LEAF_ENTRIES, sizeof *held);
    while (count && !db->failed) {
        int64_t leaf;
        int old = read_open_leaf(db, &leaf, held), taken = MIN(count, KV_LEAF_ENTRIES - old);
        memcpy(held + old, entries, taken * sizeof *entries);
        write_leaf(db, leaf, held, old + taken);
        entries += taken;
        count -= taken;
    }
    free(held);
}
