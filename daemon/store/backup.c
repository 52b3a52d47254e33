#include "daemon/store/backup.h"

#include "daemon/base/memory.h"
#include "daemon/store/sql/db.h"

#include <stdlib.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 20 };

struct kv_backup {
    kv_db copy;
    char piece[PIECE_BYTES];
};

static bool copy_snapshot(kv_db *db, void *context, kv_error *error) {
    kv_db *copy = context;
    sqlite3_backup *pages = sqlite3_backup_init(copy->connection, "main", db->connection, "main");
    int code = pages ? sqlite3_backup_step(pages, -1) : sqlite3_errcode(copy->connection);
    sqlite3_backup_finish(pages);
    kv_db_check(copy, code == SQLITE_DONE ? SQLITE_OK : code);
    return kv_db_ok(copy, error);
}

/* The copy is sent and then deleted, so it need not survive a crash. */
static void do_without_journal(kv_db *copy) {
    kv_db_run(copy, "PRAGMA synchronous = OFF", "");
    kv_db_run(copy, "PRAGMA journal_mode = OFF", "");
}

kv_backup *kv_backup_start(kv_store *store, const char *path) {
    kv_backup *backup = kv_allocate(1, sizeof *backup);
    kv_db *copy = &backup->copy;
    kv_db_connect(copy, path, SQLITE_OPEN_READWRITE, &(kv_error){0});
    do_without_journal(copy);
    if (!copy->failed)
        kv_store_read_now(store, copy_snapshot, copy, &(kv_error){0});
    kv_db_run(copy, "SELECT * FROM marks", ""); /* which finds that the pages ask for a log */
    do_without_journal(copy);
    kv_db_run(copy, "BEGIN", "");
    kv_db_run(copy,
              "CREATE TABLE backed_up_files (job TEXT NOT NULL, name TEXT NOT NULL,"
              " is_last INTEGER NOT NULL, piece BLOB NOT NULL) STRICT",
              "");
    return backup;
}

bool kv_backup_add_file(kv_backup *backup, const char *job, const char *name, int descriptor) {
    kv_db *copy = &backup->copy;
    off_t left = lseek(descriptor, 0, SEEK_END), done = 0;
    bool more = kv_db_integer(copy, "SELECT 1 FROM jobs WHERE id = ?", "t", job);
    while (more && !copy->failed) {
        ssize_t size = pread(descriptor, backup->piece, PIECE_BYTES, done);
        if (size < 0 || (size == 0 && left)) {
            copy->failed = true;
            return kv_fail(&copy->failure, KV_UNAVAILABLE, "can't read %s of job %s: %m", name,
                           job);
        }
        done += size;
        left -= size;
        more = left > 0;
        kv_db_run(copy, "INSERT INTO backed_up_files VALUES (?, ?, ?, ?)", "ttib", job, name, !more,
                  backup->piece, (int)size);
    }
    return !copy->failed;
}

bool kv_backup_finish(kv_backup *backup, kv_error *error) {
    kv_db_commit(&backup->copy);
    bool whole = kv_db_ok(&backup->copy, error);
    kv_db_disconnect(&backup->copy);
    free(backup);
    return whole;
}

typedef struct {
    kv_piece_visitor *visit;
    void *context;
    bool is_backup;
} unpacking;

static bool visit_pieces(kv_db *db, void *context, kv_error *error) {
    unpacking *self = context;
    self->is_backup =
        kv_db_integer(db, "SELECT 1 FROM sqlite_schema WHERE name = 'backed_up_files'", "");
    if (!self->is_backup)
        return kv_db_ok(db, error);
    sqlite3_stmt *rows = kv_db_query_built(
        db, kv_sql("SELECT job, name, piece, is_last FROM backed_up_files ORDER BY rowid"));
    bool taken = true;
    while (taken && kv_db_next(db, rows)) {
        kv_file_piece piece = {kv_column_text(rows, 0), kv_column_text(rows, 1),
                               sqlite3_column_blob(rows, 2),
                               .is_last = sqlite3_column_int(rows, 3)};
        piece.size = sqlite3_column_bytes(rows, 2);
        taken = self->visit(self->context, &piece, error);
    }
    sqlite3_finalize(rows);
    return taken && kv_db_ok(db, error);
}

static bool drop_pieces(kv_db *db, void *unused, kv_error *error) {
    (void)unused;
    kv_db_run(db, "DROP TABLE backed_up_files", "");
    return kv_db_ok(db, error);
}

/* No more than the cache holds, or the pages would pass through the log on their way out. */
static bool shrink_a_little(kv_db *db, void *shrank, kv_error *error) {
    int64_t pages = kv_db_integer(db, "PRAGMA page_count", "");
    kv_db_run(db, "PRAGMA incremental_vacuum(2000)", "");
    *(bool *)shrank = kv_db_integer(db, "PRAGMA page_count", "") < pages;
    return kv_db_ok(db, error);
}

bool kv_backup_unpack(kv_store *store, kv_piece_visitor *visit, void *context, kv_error *error) {
    unpacking self = {.visit = visit, .context = context};
    if (!kv_store_read_now(store, visit_pieces, &self, error))
        return false;
    bool sound = !self.is_backup || kv_store_write_now(store, drop_pieces, NULL, error);
    for (bool shrank = self.is_backup; sound && shrank;)
        sound = kv_store_write_now(store, shrink_a_little, &shrank, error);
    return sound;
}
