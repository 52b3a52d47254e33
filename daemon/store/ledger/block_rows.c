/* Blocks as rows of the database. */
#include "daemon/store/ledger/tree.h"

#include <stdlib.h>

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

void kv_block_write(kv_db *db, const char *sql, int64_t id, const kv_entry *entries, int count) {
    size_t size;
    kv_zone zone = kv_zone_of(entries, count);
    void *bytes = kv_block_pack(&zone, entries, &size);
    kv_db_run(db, sql, "lbb", id, &zone, (int)sizeof zone, bytes, (int)size);
    free(bytes);
}

int64_t kv_view_write(kv_db *db, const kv_entry *entries, int count) {
    kv_block_write(db, "INSERT INTO view_blocks VALUES (nullif(?, 0), ?, ?)", 0, entries, count);
    return sqlite3_last_insert_rowid(db->connection);
}

bool kv_view_read(kv_db *db, int64_t id, kv_block *block) {
    sqlite3_stmt *row =
        kv_db_query(db, "SELECT zone, entries FROM view_blocks WHERE id = ?", "l", id);
    if (!kv_block_read(db, row, block))
        kv_db_check(db, SQLITE_CORRUPT);
    return !db->failed;
}
