/* Tasks that wait for the same slots, with a queue for each owner and the queues served in turn. */
#pragma once

#include "daemon/jobs/task.h"

typedef struct kv_lane {
    TAILQ_HEAD(, kv_queue) queues;
    int64_t waiting;
    int free_slots;
    const void *device;
    STAILQ_ENTRY(kv_lane) link;
} kv_lane;

/* Release it with free, once it is empty. */
kv_lane *kv_lane_new(int slots, const void *device);

void kv_lane_add(kv_lane *lane, kv_task *task);

/* Whose turn it is, or NULL. It stays so until it is removed. */
kv_task *kv_lane_next(const kv_lane *lane);

void kv_lane_remove(kv_task *task);
