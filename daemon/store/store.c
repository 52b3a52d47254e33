#include "daemon/store/store.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/store/cases.h"
#include "daemon/store/checkpointer.h"
#include "daemon/store/entries.h"
#include "daemon/store/file.h"
#include "daemon/store/ledger/tree.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

enum { READERS = 4, WORKERS = 1 + READERS };

typedef struct task {
    kv_store_work *work;
    kv_store_done *done; /* NULL for one that its caller waits for */
    void *context;
    bool finished, failed;
    kv_error error;
    STAILQ_ENTRY(task) link;
} task;
typedef STAILQ_HEAD(, task) task_list;

typedef struct {
    task_list tasks;
    uv_cond_t filled;
} task_queue;

typedef struct {
    kv_store *store;
    kv_db db;
    uv_thread_t thread;
} worker;

struct kv_store {
    char *path;
    int lock;
    worker workers[WORKERS]; /* the first one writes */
    kv_checkpointer checkpointer;
    uv_thread_t loop_thread;
    uv_async_t wake;
    uv_prepare_t turn_end;

    uv_mutex_t mutex; /* guards the rest */
    task_queue writes, reads;
    task_list unreported;
    uv_cond_t progressed;
    int unfinished;
    bool unwritable; /* the writer alone changes it */
    kv_error write_failure;
    bool stopping;
};

static void finish(kv_store *store, task_list *tasks) {
    uv_mutex_lock(&store->mutex);
    for (task *first; (first = STAILQ_FIRST(tasks));) {
        STAILQ_REMOVE_HEAD(tasks, link);
        first->finished = true;
        store->unfinished--;
        if (first->done)
            STAILQ_INSERT_TAIL(&store->unreported, first, link);
    }
    uv_cond_broadcast(&store->progressed);
    uv_mutex_unlock(&store->mutex);
    uv_async_send(&store->wake);
}

/* Waits for work, and moves all or the first of it to `taken`. False when it is time to stop. */
static bool take(kv_store *store, task_queue *queue, bool all, task_list *taken) {
    STAILQ_INIT(taken);
    uv_mutex_lock(&store->mutex);
    while (STAILQ_EMPTY(&queue->tasks) && !store->stopping)
        uv_cond_wait(&queue->filled, &store->mutex);
    task *first = STAILQ_FIRST(&queue->tasks);
    if (all) {
        STAILQ_CONCAT(taken, &queue->tasks);
    } else if (first) {
        STAILQ_REMOVE_HEAD(&queue->tasks, link);
        STAILQ_INSERT_TAIL(taken, first, link);
    }
    uv_mutex_unlock(&store->mutex);
    return first != NULL;
}

/* False if a task failed after changing something, when the rest must be run again without it. That
 * is rare, and a savepoint around each would copy every page that it touches. */
static bool try_group(kv_db *db, task_list *group) {
    task *each;
    kv_db_run(db, "BEGIN IMMEDIATE", "");
    STAILQ_FOREACH(each, group, link) {
        if (each->failed || db->failed)
            continue;
        int64_t changes = sqlite3_total_changes64(db->connection);
        each->failed = !each->work(db, each->context, &each->error) || !kv_db_ok(db, &each->error);
        if (each->failed && (db->failed || changes != sqlite3_total_changes64(db->connection)))
            return false;
    }
    kv_case_close(db);
    kv_entries_post(db);
    kv_db_commit(db);
    STAILQ_FOREACH(each, group, link) {
        each->failed = each->failed || !kv_db_ok(db, &each->error);
    }
    return true;
}

/* A group that neither wrote nor met a failing disk tells nothing. */
static void note_writability(kv_store *store, const task_list *group, bool wrote) {
    const task *refused = STAILQ_FIRST(group);
    while (refused && !(refused->failed && refused->error.kind == KV_UNAVAILABLE))
        refused = STAILQ_NEXT(refused, link);
    if (refused ? store->unwritable : !store->unwritable || !wrote)
        return;
    kv_log("%s", refused ? refused->error.detail : "the database takes writes again");
    uv_mutex_lock(&store->mutex);
    store->unwritable = refused;
    if (refused)
        store->write_failure = refused->error;
    uv_mutex_unlock(&store->mutex);
}

static bool is_idle(kv_store *store) {
    uv_mutex_lock(&store->mutex);
    bool idle = STAILQ_EMPTY(&store->writes.tasks) && !store->stopping;
    uv_mutex_unlock(&store->mutex);
    return idle;
}

/* One step between two groups, and more while no write waits. After a failure, the rest wait for
 * the next segment or start. */
static void advance_views(worker *self) {
    for (bool first = true; self->db.views_due && (first || is_idle(self->store)); first = false) {
        kv_db_run(&self->db, "BEGIN IMMEDIATE", "");
        kv_views_advance(&self->db);
        kv_db_commit(&self->db);
        if (self->db.failed) {
            kv_log("queries may be slower for a while, as %s", self->db.failure.detail);
            self->db.views_due = false;
        }
        kv_db_roll_back(&self->db);
    }
}

static void write_groups(void *argument) {
    worker *self = argument;
    advance_views(self);
    for (task_list group; take(self->store, &self->store->writes, true, &group);) {
        bool wrote = false;
        for (bool settled = false; !settled; kv_db_roll_back(&self->db)) {
            int64_t changes = sqlite3_total_changes64(self->db.connection);
            settled = try_group(&self->db, &group);
            wrote = changes != sqlite3_total_changes64(self->db.connection);
        }
        note_writability(self->store, &group, wrote);
        /* An emptied log is written from its start again, which needs no new space. */
        if (self->store->unwritable)
            kv_checkpointer_finish(&self->store->checkpointer);
        finish(self->store, &group);
        advance_views(self);
    }
}

static void read_singly(void *argument) {
    worker *self = argument;
    for (task_list one; take(self->store, &self->store->reads, false, &one);) {
        task *read = STAILQ_FIRST(&one);
        kv_db_run(&self->db, "BEGIN", "");
        read->failed = !read->work(&self->db, read->context, &read->error);
        kv_db_roll_back(&self->db);
        finish(self->store, &one);
    }
}

/* Whether there was anything to report. */
static bool report(kv_store *store) {
    task_list tasks = STAILQ_HEAD_INITIALIZER(tasks);
    uv_mutex_lock(&store->mutex);
    STAILQ_CONCAT(&tasks, &store->unreported);
    uv_mutex_unlock(&store->mutex);
    bool any = !STAILQ_EMPTY(&tasks);
    for (task *each = STAILQ_FIRST(&tasks), *next; each; each = next) {
        next = STAILQ_NEXT(each, link);
        each->done(each->context, each->failed ? &each->error : NULL);
        free(each);
    }
    return any;
}

static void on_wake(uv_async_t *wake) {
    report(wake->data);
}

static void submit(kv_store *store, task_queue *queue, task *new_task) {
    uv_mutex_lock(&store->mutex);
    STAILQ_INSERT_TAIL(&queue->tasks, new_task, link);
    store->unfinished++;
    uv_mutex_unlock(&store->mutex);
}

static task *task_of(kv_store_work *work, kv_store_done *done, void *context) {
    task *made = kv_allocate(1, sizeof *made);
    made->work = work;
    made->done = done;
    made->context = context;
    return made;
}

static void on_turn_end(uv_prepare_t *turn_end) {
    uv_prepare_stop(turn_end);
    uv_cond_signal(&((kv_store *)turn_end->data)->writes.filled);
}

/* The loop's writes come in bursts. Woken by the first, the writer would commit it alone. */
void kv_store_write(kv_store *store, kv_store_work *work, kv_store_done *done, void *context) {
    submit(store, &store->writes, task_of(work, done, context));
    uv_thread_t caller = uv_thread_self();
    if (uv_thread_equal(&caller, &store->loop_thread))
        uv_prepare_start(&store->turn_end, on_turn_end);
    else
        uv_cond_signal(&store->writes.filled);
}

void kv_store_read(kv_store *store, kv_store_work *work, kv_store_done *done, void *context) {
    submit(store, &store->reads, task_of(work, done, context));
    uv_cond_signal(&store->reads.filled);
}

static bool await(kv_store *store, task_queue *queue, task *awaited, kv_error *error) {
    submit(store, queue, awaited);
    uv_cond_signal(&queue->filled);
    uv_mutex_lock(&store->mutex);
    while (!awaited->finished)
        uv_cond_wait(&store->progressed, &store->mutex);
    uv_mutex_unlock(&store->mutex);
    if (awaited->failed)
        *error = awaited->error;
    return !awaited->failed;
}

bool kv_store_write_now(kv_store *store, kv_store_work *work, void *context, kv_error *error) {
    return await(store, &store->writes, &(task){.work = work, .context = context}, error);
}

bool kv_store_read_now(kv_store *store, kv_store_work *work, void *context, kv_error *error) {
    return await(store, &store->reads, &(task){.work = work, .context = context}, error);
}

bool kv_store_is_writable(kv_store *store, kv_error *error) {
    uv_mutex_lock(&store->mutex);
    bool writable = !store->unwritable;
    if (!writable)
        *error = store->write_failure;
    uv_mutex_unlock(&store->mutex);
    return writable;
}

/* A single page often fits where a job doesn't, so this puts as much in the log as a few jobs. */
bool kv_db_try_writing(kv_db *db, void *unused, kv_error *error) {
    (void)unused;
    kv_db_run(db, "INSERT INTO marks VALUES ('trial ' || hex(zeroblob(262144)), 0)", "");
    kv_db_check(db, sqlite3_db_cacheflush(db->connection));
    kv_db_run(db, "DELETE FROM marks WHERE name GLOB 'trial *'", "");
    return kv_db_ok(db, error);
}

const char *kv_store_path(const kv_store *store) {
    return store->path;
}

static bool open_file(kv_store *store, const char *path, kv_error *error) {
    store->lock = kv_file_lock(path, error);
    if (store->lock < 0)
        return false;
    /* Absolute, so that SQLite takes no name for a URI or for ":memory:". */
    store->path = realpath(path, NULL);
    if (!store->path)
        return kv_fail(error, KV_UNAVAILABLE, "can't open the database %s: %m", path);
    kv_file_prefetch(store->lock);
    bool opened = kv_file_open_writer(&store->workers[0].db, store->path, error);
    for (int i = 1; opened && i < WORKERS; i++)
        opened = kv_file_open_reader(&store->workers[i].db, store->path, error);
    return opened && kv_file_open_checkpointer(&store->checkpointer.db, store->path, error);
}

/* The writer goes last, and so folds the log into the file. */
static void close_file(kv_store *store) {
    kv_db_disconnect(&store->checkpointer.db);
    for (int i = WORKERS - 1; i >= 0; i--)
        kv_db_disconnect(&store->workers[i].db);
    if (store->lock >= 0)
        close(store->lock);
    free(store->path);
}

static void require(int status) {
    if (status < 0) {
        kv_log("can't start the store: %s", uv_strerror(status));
        abort();
    }
}

static void start_workers(kv_store *store, uv_loop_t *loop) {
    STAILQ_INIT(&store->writes.tasks);
    STAILQ_INIT(&store->reads.tasks);
    STAILQ_INIT(&store->unreported);
    require(uv_mutex_init(&store->mutex));
    require(uv_cond_init(&store->writes.filled));
    require(uv_cond_init(&store->reads.filled));
    require(uv_cond_init(&store->progressed));
    require(uv_async_init(loop, &store->wake, on_wake));
    require(uv_prepare_init(loop, &store->turn_end));
    store->wake.data = store->turn_end.data = store;
    store->loop_thread = uv_thread_self();
    for (int i = 0; i < WORKERS; i++) {
        worker *each = &store->workers[i];
        each->store = store;
        require(uv_thread_create(&each->thread, i ? read_singly : write_groups, each));
    }
    require(kv_checkpointer_start(&store->checkpointer, &store->workers[0].db));
}

kv_store *kv_store_open(uv_loop_t *loop, const char *path, kv_error *error) {
    /* Its statistics take one lock around every thread's allocations. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    kv_store *store = kv_allocate(1, sizeof *store);
    if (!open_file(store, path, error)) {
        close_file(store);
        free(store);
        return NULL;
    }
    start_workers(store, loop);
    return store;
}

static void drain(kv_store *store) {
    do {
        uv_cond_signal(&store->writes.filled);
        uv_mutex_lock(&store->mutex);
        while (store->unfinished)
            uv_cond_wait(&store->progressed, &store->mutex);
        uv_mutex_unlock(&store->mutex);
    } while (report(store));
}

static void release(uv_handle_t *wake) {
    free(wake->data);
}

static void close_wake(uv_handle_t *turn_end) {
    uv_close((uv_handle_t *)&((kv_store *)turn_end->data)->wake, release);
}

void kv_store_close(kv_store *store) {
    drain(store);
    uv_mutex_lock(&store->mutex);
    store->stopping = true;
    uv_mutex_unlock(&store->mutex);
    uv_cond_broadcast(&store->writes.filled);
    uv_cond_broadcast(&store->reads.filled);
    for (int i = 0; i < WORKERS; i++)
        uv_thread_join(&store->workers[i].thread);
    kv_checkpointer_stop(&store->checkpointer);
    close_file(store);
    uv_close((uv_handle_t *)&store->turn_end, close_wake);
}
