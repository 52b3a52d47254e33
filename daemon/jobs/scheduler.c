#include "daemon/jobs/scheduler.h"

#include "daemon/base/memory.h"
#include "daemon/jobs/lane.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_SLOTS = 64, MAX_TINY_BATCH = 8 };

/* What a pool thread runs at one go. Tiny tasks share a trip, which costs as much as they do. */
typedef struct batch {
    uv_work_t work;
    kv_scheduler *scheduler;
    kv_lane *lane;
    TAILQ_HEAD(, kv_task) tasks;
    LIST_ENTRY(batch) link;
} batch;

struct kv_scheduler {
    uv_prepare_t before_poll;
    kv_cores *cores;
    kv_lane *by_size[KV_TASK_SIZE_END], *solitary;
    STAILQ_HEAD(, kv_lane) lanes; /* those, and one for each device */
    LIST_HEAD(, batch) running;
    uint64_t memory_limit, reserved, reserved_briefly;
    kv_task *starved; /* the first task that found too little memory free */
    bool stopped;
};

static bool is_brief(const kv_task *task) {
    return task->size <= KV_SHORT && !task->device;
}

/* While a task is starved, only brief ones pass it, and only while they aren't what it waits for.
 */
static bool reserve(kv_scheduler *scheduler, kv_task *task) {
    if (!task->measured)
        task->footprint = task->measure(task);
    task->measured = true;
    kv_task *starved = scheduler->starved;
    if (task->footprint > scheduler->memory_limit - scheduler->reserved) {
        scheduler->starved = starved ? starved : task;
        return false;
    }
    if (starved && starved != task) {
        uint64_t lasting = scheduler->reserved - scheduler->reserved_briefly;
        if (!is_brief(task) || starved->footprint <= scheduler->memory_limit - lasting)
            return false;
    }
    task->reserved = true;
    scheduler->reserved += task->footprint;
    scheduler->reserved_briefly += is_brief(task) ? task->footprint : 0;
    return true;
}

static void dequeue(kv_scheduler *scheduler, kv_task *task) {
    if (scheduler->starved == task)
        scheduler->starved = NULL;
    kv_lane_remove(task);
}

static void run_batch(uv_work_t *work) {
    batch *self = (batch *)work;
    for (kv_task *task = TAILQ_FIRST(&self->tasks); task; task = TAILQ_NEXT(task, link)) {
        kv_share_take_core(&task->share);
        task->started = true;
        if (!task->share.cancelled)
            task->run(task, &task->share.executor);
        kv_share_give_core(&task->share);
    }
}

static void wake(kv_scheduler *scheduler);

static void finish_batch(uv_work_t *work, int status) {
    (void)status;
    batch *self = (batch *)work;
    LIST_REMOVE(self, link);
    self->lane->free_slots++;
    wake(self->scheduler);
    for (kv_task *task = TAILQ_FIRST(&self->tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (!task->keeps_memory)
            kv_scheduler_release(self->scheduler, task);
        task->done(task);
    }
    free(self);
}

static bool start_batch(kv_scheduler *scheduler, kv_lane *lane) {
    if (!lane->waiting || !lane->free_slots || !reserve(scheduler, kv_lane_next(lane)))
        return false;
    bool is_tiny = lane == scheduler->by_size[KV_TINY];
    int64_t room = is_tiny ? MIN(howmany(lane->waiting, lane->free_slots), MAX_TINY_BATCH) : 1;
    batch *self = kv_allocate(1, sizeof *self);
    self->scheduler = scheduler;
    self->lane = lane;
    TAILQ_INIT(&self->tasks);
    do {
        kv_task *task = kv_lane_next(lane);
        dequeue(scheduler, task);
        TAILQ_INSERT_TAIL(&self->tasks, task, link);
    } while (--room > 0 && reserve(scheduler, kv_lane_next(lane)));
    lane->free_slots--;
    LIST_INSERT_HEAD(&scheduler->running, self, link);
    uv_queue_work(scheduler->before_poll.loop, &self->work, run_batch, finish_batch);
    return true;
}

static bool start_some(kv_scheduler *scheduler) {
    kv_lane *solitary = scheduler->solitary;
    if (solitary->waiting || !solitary->free_slots)
        return LIST_EMPTY(&scheduler->running) && start_batch(scheduler, solitary);
    bool started = false;
    for (kv_lane *lane = STAILQ_FIRST(&scheduler->lanes); lane; lane = STAILQ_NEXT(lane, link))
        started |= start_batch(scheduler, lane);
    return started;
}

static void start_all(uv_prepare_t *before_poll) {
    uv_prepare_stop(before_poll);
    while (start_some(before_poll->data))
        continue;
}

/* Tasks start once the loop has done all else, so that one turn's arrivals are batched. */
static void wake(kv_scheduler *scheduler) {
    uv_prepare_start(&scheduler->before_poll, start_all);
}

static kv_lane *add_lane(kv_scheduler *scheduler, int slots, const void *device) {
    kv_lane *lane = kv_lane_new(slots, device);
    STAILQ_INSERT_TAIL(&scheduler->lanes, lane, link);
    return lane;
}

static kv_lane *lane_for(kv_scheduler *scheduler, const kv_task *task) {
    if (task->alone)
        return scheduler->solitary;
    if (!task->device)
        return scheduler->by_size[task->size];
    kv_lane *lane = STAILQ_FIRST(&scheduler->lanes);
    while (lane && lane->device != task->device)
        lane = STAILQ_NEXT(lane, link);
    return lane ? lane : add_lane(scheduler, 1, task->device);
}

void kv_scheduler_submit(kv_scheduler *scheduler, kv_task *task) {
    kv_share_init(&task->share, scheduler->cores, task->size == KV_TINY);
    kv_lane_add(lane_for(scheduler, task), task);
    wake(scheduler);
    if (scheduler->stopped)
        kv_scheduler_cancel(scheduler, task);
}

void kv_scheduler_cancel(kv_scheduler *scheduler, kv_task *task) {
    task->share.cancelled = true;
    if (task->queue) {
        dequeue(scheduler, task);
        wake(scheduler);
        task->done(task);
    }
}

void kv_scheduler_release(kv_scheduler *scheduler, kv_task *task) {
    if (!task->reserved)
        return;
    task->reserved = false;
    scheduler->reserved -= task->footprint;
    scheduler->reserved_briefly -= is_brief(task) ? task->footprint : 0;
    wake(scheduler);
}

uint64_t kv_scheduler_reserved(const kv_scheduler *scheduler) {
    return scheduler->reserved;
}

int kv_scheduler_pool_size(int cores, int devices) {
    return (cores - 1) + KV_TASK_SIZE_END * MIN(cores, MAX_SLOTS) + devices;
}

kv_scheduler *kv_scheduler_new(uv_loop_t *loop, int cores, uint64_t memory_limit) {
    kv_scheduler *scheduler = kv_allocate(1, sizeof *scheduler);
    uv_prepare_init(loop, &scheduler->before_poll);
    scheduler->before_poll.data = scheduler;
    scheduler->cores = kv_cores_new(loop, cores);
    scheduler->memory_limit = memory_limit;
    STAILQ_INIT(&scheduler->lanes);
    for (int size = 0; size < KV_TASK_SIZE_END; size++)
        scheduler->by_size[size] = add_lane(scheduler, MIN(cores, MAX_SLOTS), NULL);
    scheduler->solitary = add_lane(scheduler, 1, NULL);
    return scheduler;
}

void kv_scheduler_stop(kv_scheduler *scheduler) {
    scheduler->stopped = true;
    for (kv_lane *lane = STAILQ_FIRST(&scheduler->lanes); lane; lane = STAILQ_NEXT(lane, link))
        while (lane->waiting)
            kv_scheduler_cancel(scheduler, kv_lane_next(lane));
    for (batch *each = LIST_FIRST(&scheduler->running); each; each = LIST_NEXT(each, link))
        for (kv_task *task = TAILQ_FIRST(&each->tasks); task; task = TAILQ_NEXT(task, link))
            kv_scheduler_cancel(scheduler, task);
}

bool kv_scheduler_is_running(const kv_scheduler *scheduler) {
    return !LIST_EMPTY(&scheduler->running);
}

static void release(uv_handle_t *handle) {
    free(handle->data);
}

void kv_scheduler_close(kv_scheduler *scheduler) {
    for (kv_lane *lane = STAILQ_FIRST(&scheduler->lanes), *next; lane; lane = next) {
        next = STAILQ_NEXT(lane, link);
        free(lane);
    }
    kv_cores_close(scheduler->cores);
    uv_close((uv_handle_t *)&scheduler->before_poll, release);
}
