/* A new parent's views would hold up the writer for a third of a second. Searches do without them
 * meanwhile, so they are written later, in steps. */
#include "daemon/store/ledger/orders.h"
#include "daemon/store/ledger/rollups.h"

void kv_views_request(kv_db *db, int64_t node) {
    kv_db_run(db, "INSERT INTO views_due VALUES (?, 0)", "l", node);
    db->views_due = true;
}

/* Whether the node has that step. Runs are listed, but never counted. */
static bool take_step(kv_db *db, int64_t node, const kv_zone *zone, int step) {
    int orders = kv_node_level(node) == KV_SEGMENT_LEVEL ? KV_ORDERS : 0;
    if (step < orders) {
        kv_order_write(db, node, zone, step);
        return true;
    }
    return node <= kv_book_nodes(KV_JOB_BOOK).high &&
           kv_rollups_write(db, node, zone->count, step - orders);
}

/* Children come before their parent, which draws on their rollups. */
void kv_views_advance(kv_db *db) {
    kv_zone zone;
    sqlite3_stmt *row = kv_db_query(
        db, "SELECT zone, node, step FROM views_due CROSS JOIN ledger USING (node) ORDER BY node",
        "");
    db->views_due = kv_zone_read(db, row, &zone);
    if (!db->views_due)
        return;
    int64_t node = sqlite3_column_int64(row, 1);
    int step = sqlite3_column_int(row, 2);
    sqlite3_reset(row);
    if (take_step(db, node, &zone, step))
        kv_db_run(db, "UPDATE views_due SET step = step + 1 WHERE node = ?", "l", node);
    else
        kv_db_run(db, "DELETE FROM views_due WHERE node = ?", "l", node);
}
