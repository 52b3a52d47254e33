/* Copies the writer's log into the database on a thread of its own, so that commits don't wait for
 * that. The log can only start over once it is all copied, so the writer then does the little that
 * came meanwhile. */
#pragma once

#include "daemon/store/sql/db.h"

#include <uv.h>

#include <stdatomic.h>

/* Start from zeros, and open `db` for writing. */
typedef struct {
    kv_db db, *writer;
    uv_thread_t thread;
    uv_sem_t asked, answered;
    bool under_way; /* the writer's */
    atomic_bool stopping;
} kv_checkpointer;

/* Gives libuv's status. Start it before the writer's first task, and stop it after the last. */
int kv_checkpointer_start(kv_checkpointer *checkpointer, kv_db *writer);
void kv_checkpointer_stop(kv_checkpointer *checkpointer);

/* On the writer's thread, between transactions: copies all that it can, now. */
void kv_checkpointer_finish(kv_checkpointer *checkpointer);
