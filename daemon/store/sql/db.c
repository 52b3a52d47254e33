#include "daemon/store/sql/db.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>

enum { BUSY_TIMEOUT_MS = 5000 };

bool kv_db_connect(kv_db *db, const char *path, int flags, kv_error *error) {
    kv_db_check(db, sqlite3_open_v2(path, &db->connection, flags | SQLITE_OPEN_NOMUTEX, NULL));
    if (!db->failed)
        sqlite3_busy_timeout(db->connection, BUSY_TIMEOUT_MS);
    return kv_db_ok(db, error);
}

void kv_db_disconnect(kv_db *db) {
    for (int i = 0; i < db->statement_count; i++)
        sqlite3_finalize(db->statements[i].statement);
    sqlite3_close(db->connection);
    free(db->unposted);
    *db = (kv_db){0};
}

static kv_error_kind kind_of(int code) {
    switch (code & 0xff) { /* an extended code has the primary one in its low byte */
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
    case SQLITE_BUSY:
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
    case SQLITE_PROTOCOL:
        return KV_UNAVAILABLE;
    default:
        return KV_INTERNAL;
    }
}

void kv_db_check(kv_db *db, int code) {
    if (code == SQLITE_OK || db->failed)
        return;
    db->failed = true;
    bool explained = sqlite3_errcode(db->connection) == code;
    kv_fail(&db->failure, kind_of(code), "the database failed: %s",
            explained ? sqlite3_errmsg(db->connection) : sqlite3_errstr(code));
}

bool kv_db_ok(const kv_db *db, kv_error *error) {
    if (db->failed)
        *error = db->failure;
    return !db->failed;
}

static void end_statements(kv_db *db) {
    for (int i = 0; i < db->statement_count; i++)
        if (sqlite3_stmt_busy(db->statements[i].statement))
            sqlite3_reset(db->statements[i].statement);
}

void kv_db_roll_back(kv_db *db) {
    end_statements(db);
    db->pending = (kv_pending){0};
    db->failed = false;
    if (!sqlite3_get_autocommit(db->connection))
        kv_db_run(db, "ROLLBACK", "");
    db->failed = false;
}

void kv_db_commit(kv_db *db) {
    end_statements(db);
    kv_db_run(db, "COMMIT", "");
}

static sqlite3_stmt *prepared(kv_db *db, const char *sql) {
    for (int i = 0; i < db->statement_count; i++)
        if (db->statements[i].sql == sql) {
            sqlite3_reset(db->statements[i].statement);
            return db->statements[i].statement;
        }
    sqlite3_stmt *statement = NULL;
    kv_db_check(db, sqlite3_prepare_v3(db->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                       &statement, NULL));
    if (statement) {
        assert(db->statement_count < KV_CACHED_STATEMENTS);
        db->statements[db->statement_count].sql = sql;
        db->statements[db->statement_count++].statement = statement;
    }
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int index, char type, va_list *values) {
    if (type == 't')
        return sqlite3_bind_text(statement, index, va_arg(*values, const char *), -1, NULL);
    if (type == 'i')
        return sqlite3_bind_int(statement, index, va_arg(*values, int));
    if (type == 'l')
        return sqlite3_bind_int64(statement, index, va_arg(*values, int64_t));
    if (type == 'd')
        return sqlite3_bind_double(statement, index, va_arg(*values, double));
    const void *blob = va_arg(*values, const void *);
    return sqlite3_bind_blob(statement, index, blob, va_arg(*values, int), NULL);
}

static sqlite3_stmt *bound(kv_db *db, const char *sql, const char *types, va_list *values) {
    sqlite3_stmt *statement = db->failed ? NULL : prepared(db, sql);
    for (int i = 0; statement && types[i]; i++)
        kv_db_check(db, bind_value(statement, i + 1, types[i], values));
    return statement;
}

sqlite3_stmt *kv_db_query(kv_db *db, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = bound(db, sql, types, &values);
    va_end(values);
    return statement;
}

void kv_db_run(kv_db *db, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = bound(db, sql, types, &values);
    va_end(values);
    while (kv_db_next(db, statement))
        continue;
}

static int64_t first_integer(kv_db *db, sqlite3_stmt *statement) {
    int64_t value = kv_db_next(db, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return value;
}

int64_t kv_db_integer(kv_db *db, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = bound(db, sql, types, &values);
    va_end(values);
    return first_integer(db, statement);
}

sqlite3_stmt *kv_db_rebind(kv_db *db, sqlite3_stmt *statement, int64_t value) {
    if (!db->failed)
        sqlite3_bind_int64(statement, 1, value);
    return statement;
}

int64_t kv_db_integer_for(kv_db *db, sqlite3_stmt *statement, int64_t value) {
    return first_integer(db, kv_db_rebind(db, statement, value));
}

sqlite3_str *kv_sql(const char *format, ...) {
    va_list values;
    va_start(values, format);
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_vappendf(sql, format, values);
    va_end(values);
    return sql;
}

sqlite3_stmt *kv_db_query_built(kv_db *db, sqlite3_str *sql) {
    sqlite3_stmt *statement = NULL;
    kv_db_check(db, sqlite3_str_errcode(sql));
    char *text = sqlite3_str_finish(sql);
    if (!db->failed)
        kv_db_check(db, sqlite3_prepare_v2(db->connection, text, -1, &statement, NULL));
    sqlite3_free(text);
    return statement;
}

int64_t kv_db_integer_built(kv_db *db, sqlite3_str *sql) {
    sqlite3_stmt *statement = kv_db_query_built(db, sql);
    int64_t value = first_integer(db, statement);
    sqlite3_finalize(statement);
    return value;
}

/* A text column ends in a NUL only on request, which allocates. Asking here turns a failure into
 * the connection's error, rather than a NULL in the caller's hands. */
static int terminate_texts(sqlite3_stmt *statement) {
    for (int column = 0; column < sqlite3_data_count(statement); column++)
        if (sqlite3_column_type(statement, column) == SQLITE_TEXT &&
            !sqlite3_column_text(statement, column))
            return SQLITE_NOMEM;
    return SQLITE_OK;
}

bool kv_db_next(kv_db *db, sqlite3_stmt *statement) {
    if (db->failed)
        return false;
    int code = sqlite3_step(statement);
    if (code == SQLITE_DONE)
        return false;
    kv_db_check(db, code == SQLITE_ROW ? terminate_texts(statement) : code);
    return !db->failed;
}

const char *kv_column_text(sqlite3_stmt *statement, int column) {
    return (const char *)sqlite3_column_text(statement, column);
}
