#include "daemon/jobs/scheduler.h"

#include "daemon/base/memory.h"
#include "daemon/jobs/budget.h"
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
    kv_budget budget;
    bool stopped;
};

static bool is_waiting(const kv_task *task) {
    return task->queue || task->in_line;
}

static void dequeue(kv_scheduler *scheduler, kv_task *task) {
    if (task->in_line)
        kv_budget_leave_line(&scheduler->budget, task);
    else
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

/* `task` has its memory. It may take others from the lane with it. */
static void start_batch(kv_scheduler *scheduler, kv_lane *lane, kv_task *task) {
    bool shares_trip = lane == scheduler->by_size[KV_TINY] && !task->in_line;
    int64_t room = shares_trip ? MIN(howmany(lane->waiting, lane->free_slots), MAX_TINY_BATCH) : 1;
    batch *self = kv_allocate(1, sizeof *self);
    self->scheduler = scheduler;
    self->lane = lane;
    TAILQ_INIT(&self->tasks);
    do {
        dequeue(scheduler, task);
        TAILQ_INSERT_TAIL(&self->tasks, task, link);
        task = kv_lane_next(lane);
    } while (--room > 0 && kv_budget_reserve(&scheduler->budget, task));
    lane->free_slots--;
    LIST_INSERT_HEAD(&scheduler->running, self, link);
    uv_queue_work(scheduler->before_poll.loop, &self->work, run_batch, finish_batch);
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

static void serve_line(kv_scheduler *scheduler) {
    kv_budget *budget = &scheduler->budget;
    budget->starved = NULL;
    for (kv_task *task = TAILQ_FIRST(&budget->line), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        kv_lane *lane = lane_for(scheduler, task);
        if (!lane->free_slots)
            continue;
        if (kv_budget_reserve(budget, task))
            start_batch(scheduler, lane, task);
        else
            kv_budget_note_waiting(budget, task);
    }
}

/* Starts the first task that can have its memory. Those before it go to the line, if they may. */
static bool serve_lane(kv_scheduler *scheduler, kv_lane *lane) {
    kv_budget *budget = &scheduler->budget;
    for (kv_task *task; lane->free_slots && (task = kv_lane_next(lane));) {
        if (kv_budget_reserve(budget, task)) {
            start_batch(scheduler, lane, task);
            return true;
        }
        if (task->alone || !kv_budget_would_line_up(budget, task))
            break;
        kv_lane_remove(task);
        kv_budget_join_line(budget, task);
    }
    return false;
}

static bool start_some(kv_scheduler *scheduler) {
    kv_lane *solitary = scheduler->solitary;
    if (solitary->waiting || !solitary->free_slots)
        return LIST_EMPTY(&scheduler->running) && serve_lane(scheduler, solitary);
    serve_line(scheduler);
    bool started = false;
    for (kv_lane *lane = STAILQ_FIRST(&scheduler->lanes); lane; lane = STAILQ_NEXT(lane, link))
        started |= serve_lane(scheduler, lane);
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

void kv_scheduler_submit(kv_scheduler *scheduler, kv_task *task) {
    kv_share_init(&task->share, scheduler->cores, task->size == KV_TINY);
    kv_lane_add(lane_for(scheduler, task), task);
    wake(scheduler);
    if (scheduler->stopped)
        kv_scheduler_cancel(scheduler, task);
}

void kv_scheduler_cancel(kv_scheduler *scheduler, kv_task *task) {
    task->share.cancelled = true;
    if (is_waiting(task)) {
        dequeue(scheduler, task);
        wake(scheduler);
        task->done(task);
    }
}

void kv_scheduler_release(kv_scheduler *scheduler, kv_task *task) {
    if (!task->reserved)
        return;
    kv_budget_release(&scheduler->budget, task);
    wake(scheduler);
}

uint64_t kv_scheduler_reserved(const kv_scheduler *scheduler) {
    return scheduler->budget.reserved;
}

char *kv_scheduler_explain(const kv_scheduler *scheduler, const kv_task *task) {
    return is_waiting(task) ? kv_budget_explain(&scheduler->budget, task) : NULL;
}

int kv_scheduler_pool_size(int cores, int devices) {
    return (cores - 1) + KV_TASK_SIZE_END * MIN(cores, MAX_SLOTS) + devices;
}

kv_scheduler *kv_scheduler_new(uv_loop_t *loop, int cores, uint64_t memory_limit) {
    kv_scheduler *scheduler = kv_allocate(1, sizeof *scheduler);
    uv_prepare_init(loop, &scheduler->before_poll);
    scheduler->before_poll.data = scheduler;
    scheduler->cores = kv_cores_new(loop, cores);
    kv_budget_init(&scheduler->budget, memory_limit);
    STAILQ_INIT(&scheduler->lanes);
    for (int size = 0; size < KV_TASK_SIZE_END; size++)
        scheduler->by_size[size] = add_lane(scheduler, MIN(cores, MAX_SLOTS), NULL);
    scheduler->solitary = add_lane(scheduler, 1, NULL);
    return scheduler;
}

void kv_scheduler_stop(kv_scheduler *scheduler) {
    scheduler->stopped = true;
    while (!TAILQ_EMPTY(&scheduler->budget.line))
        kv_scheduler_cancel(scheduler, TAILQ_FIRST(&scheduler->budget.line));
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
