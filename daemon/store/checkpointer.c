/* A checkpoint must never start while a commit could start the log over: SQLite can then lose
 * pages. So there is one at a time, and this thread's starts only when the log has pages to copy. A
 * failure loses nothing, as the pages stay in the log. */
#include "daemon/store/checkpointer.h"

enum { LONG_LOG_PAGES = 4000, LONGEST_LOG_PAGES = 2 * LONG_LOG_PAGES };

/* SQLite syncs only after a checkpoint that caught up, which would leave it all to the writer. */
static void copy_log(void *argument) {
    kv_checkpointer *self = argument;
    sqlite3_file *file;
    sqlite3_file_control(self->db.connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    for (uv_sem_wait(&self->asked); !self->stopping; uv_sem_wait(&self->asked)) {
        sqlite3_wal_checkpoint(self->db.connection, "main");
        file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
        uv_sem_post(&self->answered);
    }
}

void kv_checkpointer_finish(kv_checkpointer *checkpointer) {
    if (checkpointer->under_way)
        uv_sem_wait(&checkpointer->answered);
    checkpointer->under_way = false;
    sqlite3_wal_checkpoint(checkpointer->writer->connection, "main");
}

static int on_commit(void *argument, sqlite3 *connection, const char *name, int log_pages) {
    kv_checkpointer *self = argument;
    (void)connection;
    (void)name;
    if (self->under_way && uv_sem_trywait(&self->answered) == 0) {
        self->under_way = false;
        kv_checkpointer_finish(self);
    } else if (log_pages >= LONGEST_LOG_PAGES) {
        kv_checkpointer_finish(self);
    } else if (log_pages >= LONG_LOG_PAGES && !self->under_way) {
        self->under_way = true;
        uv_sem_post(&self->asked);
    }
    return SQLITE_OK;
}

int kv_checkpointer_start(kv_checkpointer *checkpointer, kv_db *writer) {
    checkpointer->writer = writer;
    sqlite3_wal_hook(writer->connection, on_commit, checkpointer);
    int status = uv_sem_init(&checkpointer->asked, 0);
    status = status ? status : uv_sem_init(&checkpointer->answered, 0);
    return status ? status : uv_thread_create(&checkpointer->thread, copy_log, checkpointer);
}

void kv_checkpointer_stop(kv_checkpointer *checkpointer) {
    checkpointer->stopping = true;
    uv_sem_post(&checkpointer->asked);
    uv_thread_join(&checkpointer->thread);
}
