/* Decides which tasks run, on the loop thread. Tasks wait in lanes by size, so that small ones get
 * past large ones; within a lane their owners take turns. None starts until its memory is free. */
#pragma once

#include "daemon/jobs/task.h"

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
