/* Work for the scheduler: a job, a download, or the making of a run's jobs. */
#pragma once

#include "daemon/jobs/cores.h"

#include <sys/queue.h>

typedef enum { KV_TINY, KV_SHORT, KV_MEDIUM, KV_LONG, KV_TASK_SIZE_END } kv_task_size;

/* For work like judging that many elements. */
static inline kv_task_size kv_task_size_for(double elements) {
    return (elements > 0x1p14) + (elements > 0x1p20) + (elements > 0x1p27);
}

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
