#include "daemon/store/file.h"

#include "daemon/base/embedded.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/store/cases.h"
#include "daemon/store/entries.h"
#include "daemon/store/functions.h"
#include "daemon/store/ledger/label_strips.h"
#include "daemon/store/ledger/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

extern const kv_embedded_file kv_migrations[];

enum { APPLICATION_ID = 0x4b45564c }; /* "KEVL" */

int kv_file_lock(const char *path, kv_error *error) {
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        kv_fail(error, KV_UNAVAILABLE, "can't open the database %s: %m", path);
        return -1;
    }
    struct flock first_byte = {.l_type = F_WRLCK, .l_len = 1}; /* SQLite locks others */
    if (fcntl(descriptor, F_OFD_SETLK, &first_byte) == 0)
        return descriptor;
    if (errno == EAGAIN || errno == EACCES)
        kv_fail(error, KV_CONFLICT, "the database %s is in use by another kevald", path);
    else
        kv_fail(error, KV_UNAVAILABLE, "can't lock the database %s: %m", path);
    close(descriptor);
    return -1;
}

/* The kernel cuts one piece of advice down to its read-ahead window. */
void kv_file_prefetch(int descriptor) {
    enum { WINDOW_BYTES = 128 << 10 };
    for (off_t offset = 0, size = lseek(descriptor, 0, SEEK_END); offset < size;
         offset += WINDOW_BYTES)
        posix_fadvise(descriptor, offset, WINDOW_BYTES, POSIX_FADV_WILLNEED);
}

static void run_script(kv_db *db, const char *sql) {
    if (!db->failed)
        kv_db_check(db, sqlite3_exec(db->connection, sql, NULL, NULL, NULL));
}

static int newest_version(void) {
    int count = 0;
    while (kv_migrations[count].name)
        count++;
    return count;
}

static bool refuse_damaged(const char *path, const char *finding, kv_error *error) {
    return kv_fail(error, KV_INVALID,
                   "%s is damaged or isn't a database, and was left untouched; restore a backup "
                   "or choose another --db (%.200s)",
                   path, finding);
}

static bool refuse_unreadable(const kv_db *db, const char *path, kv_error *error) {
    if (db->failure.kind == KV_UNAVAILABLE)
        return kv_fail(error, KV_UNAVAILABLE, "can't read %s: %s", path, db->failure.detail);
    return refuse_damaged(path, db->failure.detail, error);
}

static bool vet_owner(kv_db *db, const char *path, kv_error *error) {
    int64_t tables = kv_db_integer(db, "SELECT count(*) FROM sqlite_schema", "");
    int64_t owner = kv_db_integer(db, "PRAGMA application_id", "");
    int64_t version = kv_db_integer(db, "PRAGMA user_version", "");
    if (db->failed)
        return refuse_unreadable(db, path, error);
    if (version < 0 || (owner != APPLICATION_ID && (owner || tables || version)))
        return kv_fail(error, KV_INVALID,
                       "%s is another program's database, and was left untouched", path);
    if (version > newest_version())
        return kv_fail(error, KV_INVALID,
                       "the database %s is from a newer kevald (schema version %d; this one "
                       "reads up to %d), and was left untouched",
                       path, (int)version, newest_version());
    return true;
}

static bool vet_pages(kv_db *db, const char *path, kv_error *error) {
    sqlite3_stmt *finding = kv_db_query(db, "PRAGMA quick_check(1)", "");
    if (!kv_db_next(db, finding))
        return refuse_unreadable(db, path, error);
    bool sound = strcmp(kv_column_text(finding, 0), "ok") == 0;
    if (!sound)
        refuse_damaged(path, kv_column_text(finding, 0), error);
    sqlite3_reset(finding);
    return sound;
}

static bool has_log(const char *path) {
    char *log = kv_format("%s-wal", path);
    bool found = access(log, F_OK) == 0;
    free(log);
    return found;
}

/* A restored backup or an older release's database may be open to others. SQLite gives the files
 * that it creates the database's own mode. */
static void make_private(const char *path) {
    for (const char *const *suffix = (const char *[]){"", "-wal", "-shm", NULL}; *suffix;
         suffix++) {
        char *name = kv_format("%s%s", path, *suffix);
        struct stat facts;
        if (stat(name, &facts) == 0 && facts.st_mode & (S_IRWXG | S_IRWXO) &&
            chmod(name, facts.st_mode & S_IRWXU) != 0)
            kv_log("warning: can't close %s to other users: %m", name);
        free(name);
    }
}

/* In one transaction, so that a failure leaves a database that the old release still opens. */
static void migrate(kv_db *db, const char *path) {
    int version = (int)kv_db_integer(db, "PRAGMA user_version", "");
    if (version == newest_version())
        return;
    if (version)
        kv_log("upgrading %s from schema version %d to %d", path, version, newest_version());
    run_script(db, "BEGIN");
    while (version < newest_version())
        run_script(db, kv_migrations[version++].text);
    kv_strips_pack_all(db);
    kv_entries_post_backlog(db);
    kv_cases_complete(db);
    char *stamp =
        kv_format("PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID, version);
    run_script(db, stamp);
    free(stamp);
    kv_db_commit(db);
}

bool kv_file_open_writer(kv_db *db, const char *path, kv_error *error) {
    bool logged = has_log(path);
    if (!kv_db_connect(db, path, SQLITE_OPEN_READWRITE, error))
        return false;
    if (!vet_owner(db, path, error) || !vet_pages(db, path, error)) {
        /* Closing would otherwise fold an earlier process's log into the file. */
        sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, logged, NULL);
        return false;
    }
    make_private(path);
    if (kv_db_integer(db, "PRAGMA page_count", "") == 0)
        run_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    run_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                   "PRAGMA journal_size_limit = 33554432;"
                   "PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;"
                   "PRAGMA secure_delete = OFF");
    kv_db_add_functions(db);
    db->leaf_entries = KV_LEAF_ENTRIES;
    db->views_due = true;
    migrate(db, path);
    return !db->failed || kv_fail(error, db->failure.kind,
                                  "can't set up or upgrade %s, which keeps what it had: %s", path,
                                  db->failure.detail);
}

bool kv_file_open_checkpointer(kv_db *db, const char *path, kv_error *error) {
    if (!kv_db_connect(db, path, SQLITE_OPEN_READWRITE, error))
        return false;
    run_script(db, "PRAGMA synchronous = FULL; SELECT * FROM marks");
    return kv_db_ok(db, error);
}

bool kv_file_open_reader(kv_db *db, const char *path, kv_error *error) {
    if (!kv_db_connect(db, path, SQLITE_OPEN_READONLY, error))
        return false;
    /* Sorting in memory keeps reads working on a full disk. The query opens the log now, while
     * descriptors are to be had. */
    run_script(db, "PRAGMA cache_size = -8000; PRAGMA temp_store = MEMORY; SELECT * FROM marks");
    kv_db_add_functions(db);
    return kv_db_ok(db, error);
}
