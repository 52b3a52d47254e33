/* A connection, as the store's own files use it. Its first failure sticks and makes later calls do
 * nothing, so a function runs its statements in a row and ends with kv_db_ok. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/store/sql/pending.h"

#include <sqlite3.h>

enum { KV_CACHED_STATEMENTS = 256 };

typedef struct kv_db {
    sqlite3 *connection;
    bool failed;
    kv_error failure;
    int statement_count;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } statements[KV_CACHED_STATEMENTS];
    kv_pending pending;
    struct kv_entry *unposted; /* room for the pending entries */
    bool views_due;            /* the ledger may lack some */
    int leaf_entries;          /* KV_LEAF_ENTRIES; with fewer, a test soon has a deep ledger */
} kv_db;

bool kv_db_connect(kv_db *db, const char *path, int flags, kv_error *error);
void kv_db_disconnect(kv_db *db);

/* Records the connection's error unless `code` is SQLITE_OK. */
void kv_db_check(kv_db *db, int code);
bool kv_db_ok(const kv_db *db, kv_error *error);

/* Ends every statement and any transaction, and forgets the failure. */
void kv_db_roll_back(kv_db *db);
void kv_db_commit(kv_db *db);

/* `sql` is a literal, prepared once. `types` has a letter per value: t text or NULL, i int,
 * l int64_t, d double, b a blob and its size as an int. Text must outlive the rows. */
sqlite3_stmt *kv_db_query(kv_db *db, const char *sql, const char *types, ...);
void kv_db_run(kv_db *db, const char *sql, const char *types, ...);

/* The first row's first column; 0 for NULL or no row. */
int64_t kv_db_integer(kv_db *db, const char *sql, const char *types, ...);

/* Starts SQL that is put together with sqlite3_str, where %Q quotes users' text. */
sqlite3_str *kv_sql(const char *format, ...);

/* These consume it. The caller finalizes the statement. */
sqlite3_stmt *kv_db_query_built(kv_db *db, sqlite3_str *sql);
int64_t kv_db_integer_built(kv_db *db, sqlite3_str *sql);

/* For a built statement that takes one value and is kept for more. After kv_db_rebind, the caller
 * steps and resets it. */
sqlite3_stmt *kv_db_rebind(kv_db *db, sqlite3_stmt *statement, int64_t value);
int64_t kv_db_integer_for(kv_db *db, sqlite3_stmt *statement, int64_t value);

/* Steps to the next row. */
bool kv_db_next(kv_db *db, sqlite3_stmt *statement);

const char *kv_column_text(sqlite3_stmt *statement, int column);
