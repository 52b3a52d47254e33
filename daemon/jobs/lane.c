#include "daemon/jobs/lane.h"

#include "daemon/base/memory.h"

#include <stdlib.h>

/* Never empty. */
typedef struct kv_queue {
    kv_lane *lane;
    TAILQ_HEAD(, kv_task) tasks;
    TAILQ_ENTRY(kv_queue) link;
} kv_queue;

kv_lane *kv_lane_new(int slots, const void *device) {
    kv_lane *lane = kv_allocate(1, sizeof *lane);
    TAILQ_INIT(&lane->queues);
    lane->free_slots = slots;
    lane->device = device;
    return lane;
}

static kv_queue *queue_of(kv_lane *lane, const void *owner) {
    kv_queue *queue = TAILQ_FIRST(&lane->queues);
    while (queue && TAILQ_FIRST(&queue->tasks)->owner != owner)
        queue = TAILQ_NEXT(queue, link);
    if (!queue) {
        queue = kv_allocate(1, sizeof *queue);
        queue->lane = lane;
        TAILQ_INIT(&queue->tasks);
        TAILQ_INSERT_TAIL(&lane->queues, queue, link);
    }
    return queue;
}

void kv_lane_add(kv_lane *lane, kv_task *task) {
    task->queue = queue_of(lane, task->owner);
    TAILQ_INSERT_TAIL(&task->queue->tasks, task, link);
    lane->waiting++;
}

kv_task *kv_lane_next(const kv_lane *lane) {
    kv_queue *queue = TAILQ_FIRST(&lane->queues);
    return queue ? TAILQ_FIRST(&queue->tasks) : NULL;
}

void kv_lane_remove(kv_task *task) {
    kv_queue *queue = task->queue;
    kv_lane *lane = queue->lane;
    bool had_turn = task == kv_lane_next(lane);
    TAILQ_REMOVE(&queue->tasks, task, link);
    task->queue = NULL;
    lane->waiting--;
    if (TAILQ_EMPTY(&queue->tasks)) {
        TAILQ_REMOVE(&lane->queues, queue, link);
        free(queue);
    } else if (had_turn) {
        TAILQ_REMOVE(&lane->queues, queue, link);
        TAILQ_INSERT_TAIL(&lane->queues, queue, link);
    }
}
