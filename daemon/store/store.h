/* The database's threads. One writer commits in groups, and readers have connections of their own,
 * so neither the loop nor the kernels' pool waits for the disk. */
#pragma once

#include "daemon/base/error.h"

#include <uv.h>

typedef struct kv_store kv_store;

/* A connection inside a transaction, for the kv_db_* functions. */
typedef struct kv_db kv_db;

/* Runs on one of the store's threads. All that it writes is kept or, if it fails, none. A write may
 * be rolled back and run again, so it must not consume its context. */
typedef bool kv_store_work(kv_db *db, void *context, kv_error *error);

/* Runs on the loop. `error` is NULL on success, when a write is on disk. A full or failing disk is
 * KV_UNAVAILABLE, and later writes succeed once it recovers. */
typedef void kv_store_done(void *context, const kv_error *error);

/* On the loop's thread. Creates or upgrades the database and locks it. One that is in use, newer,
 * damaged or another program's is refused and left untouched. */
kv_store *kv_store_open(uv_loop_t *loop, const char *path, kv_error *error);

/* Finishes all queued work, with its callbacks and the work that they queue. Call it on the loop's
 * thread, but not from a kv_store_done, and run the loop afterwards to release the store. */
void kv_store_close(kv_store *store);

/* From any thread. Writes happen, and are reported, in the order of the calls. */
void kv_store_write(kv_store *store, kv_store_work *work, kv_store_done *done, void *context);

/* From any thread. The work sees one snapshot, with every write reported so far. */
void kv_store_read(kv_store *store, kv_store_work *work, kv_store_done *done, void *context);

/* Block until the work is done: for start-up, and for threads other than the loop's. */
bool kv_store_write_now(kv_store *store, kv_store_work *work, void *context, kv_error *error);
bool kv_store_read_now(kv_store *store, kv_store_work *work, void *context, kv_error *error);

/* From any thread. False, with the cause, from a write that the disk refuses until one succeeds. */
bool kv_store_is_writable(kv_store *store, kv_error *error);

/* A write that changes no data, to find out whether the disk has recovered. */
kv_store_work kv_db_try_writing;

const char *kv_store_path(const kv_store *store);
