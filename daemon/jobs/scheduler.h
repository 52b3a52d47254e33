/* Decides which tasks run, on the loop thread. Tasks wait in lanes by size, so that small ones get
 * past large ones; within a lane their owners take turns. None starts until its memory is free. */
#pragma once

#include "daemon/jobs/cores.h"

#include <sys/queue.h>

typedef enum { KV_TINY, KV_SHORT, KV_MEDIUM, KV_LONG, KV_TASK_SIZE_END } kv_task_size;

typedef struct kv_task kv_task;
struct kv_task {
    /* The memory that it needs, at most the limit. Asked once, when it reaches its lane's head. */
    uint64_t (*measure)(kv_task *task);

    /* On a pool thread. Not called if the task is cancelled first. */
    void (*run)(kv_task *task, kv_executor *executor);

    /* On the loop, exactly once. */
    void (*done)(kv_task *task);

    kv_task_size size;
    const void *owner;  /* tasks of one owner start in order, memory permitting */
    const void *device; /* tasks on one device run one at a time; or NULL */
    bool alone;         /* nothing else runs beside it */
    bool keeps_memory;  /* after `done`, until kv_scheduler_release */

    /* The scheduler's. */
    kv_share share;
    atomic_bool started;
    uint64_t footprint, turn;
    bool measured, reserved, in_line;
    struct kv_queue *queue; /* while it is in a lane */
    TAILQ_ENTRY(kv_task) link;
};

typedef struct kv_scheduler kv_scheduler;

/* The pool threads that a scheduler can occupy at once. */
int kv_scheduler_pool_size(int cores, int devices);

kv_scheduler *kv_scheduler_new(uv_loop_t *loop, int cores, uint64_t memory_limit);

void kv_scheduler_submit(kv_scheduler *scheduler, kv_task *task);

/* A task that is still waiting is `done` before this returns. */
void kv_scheduler_cancel(kv_scheduler *scheduler, kv_task *task);

void kv_scheduler_release(kv_scheduler *scheduler, kv_task *task);
uint64_t kv_scheduler_reserved(const kv_scheduler *scheduler);

/* Why a task that hasn't started waits for memory, as a new string; NULL if it doesn't. */
char *kv_scheduler_explain(const kv_scheduler *scheduler, const kv_task *task);

/* Cancels every task, and those submitted later. */
void kv_scheduler_stop(kv_scheduler *scheduler);
bool kv_scheduler_is_running(const kv_scheduler *scheduler);

/* Once it has stopped and nothing is running. Run the loop afterwards to release it. */
void kv_scheduler_close(kv_scheduler *scheduler);
