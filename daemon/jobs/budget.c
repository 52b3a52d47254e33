#include "daemon/jobs/budget.h"

#include "daemon/base/memory.h"

#include <inttypes.h>

/* The line is walked whenever a task comes or goes. Past this, tasks stay in their lanes. */
enum { LONGEST_LINE = 1024 };

void kv_budget_init(kv_budget *budget, uint64_t limit) {
    *budget = (kv_budget){.limit = limit};
    TAILQ_INIT(&budget->line);
}

static bool is_brief(const kv_task *task) {
    return task->size <= KV_SHORT && !task->device;
}

static bool fits_beside(const kv_budget *budget, const kv_task *task, uint64_t taken) {
    return taken <= budget->limit && task->footprint <= budget->limit - taken;
}

/* A download passes the first in line if there will be room for both. A brief one also passes while
 * that task waits for older ones, so only those that pass until then can add to its wait. */
static bool is_barred(const kv_budget *budget, const kv_task *task) {
    const kv_task *first = TAILQ_FIRST(&budget->line);
    if (!task->keeps_memory || !first || first == task ||
        fits_beside(budget, first, budget->kept_this_turn + task->footprint))
        return false;
    return !is_brief(task) ||
           fits_beside(budget, first, budget->reserved - budget->reserved_this_turn);
}

static bool waits_for_clients(const kv_budget *budget, const kv_task *task) {
    return !fits_beside(budget, task, budget->kept) || is_barred(budget, task);
}

/* Only brief tasks pass a starved one, and only while they aren't what it waits for. */
static bool must_make_way(const kv_budget *budget, const kv_task *task) {
    const kv_task *starved = budget->starved;
    return starved && starved != task && !task->alone &&
           (!is_brief(task) || fits_beside(budget, starved, budget->reserved - budget->brief));
}

static void count(kv_budget *budget, const kv_task *task, int64_t bytes) {
    budget->reserved += bytes;
    budget->kept += task->keeps_memory ? bytes : 0;
    budget->brief += is_brief(task) && !task->keeps_memory ? bytes : 0;
    if (task->turn != budget->turn)
        return;
    budget->reserved_this_turn += bytes;
    budget->kept_this_turn += task->keeps_memory ? bytes : 0;
}

bool kv_budget_reserve(kv_budget *budget, kv_task *task) {
    if (!task->measured)
        task->footprint = task->measure(task);
    task->measured = true;
    if (!fits_beside(budget, task, budget->reserved) || is_barred(budget, task) ||
        must_make_way(budget, task))
        return false;
    task->reserved = true;
    task->turn = budget->turn;
    count(budget, task, (int64_t)task->footprint);
    return true;
}

void kv_budget_release(kv_budget *budget, kv_task *task) {
    task->reserved = false;
    count(budget, task, -(int64_t)task->footprint);
}

void kv_budget_note_waiting(kv_budget *budget, kv_task *task) {
    if (!budget->starved && !waits_for_clients(budget, task))
        budget->starved = task;
}

bool kv_budget_would_line_up(const kv_budget *budget, const kv_task *task) {
    return waits_for_clients(budget, task) ? budget->line_length < LONGEST_LINE : !budget->starved;
}

static void begin_turn(kv_budget *budget) {
    budget->turn++;
    budget->reserved_this_turn = budget->kept_this_turn = 0;
}

void kv_budget_join_line(kv_budget *budget, kv_task *task) {
    if (budget->line_length++ == 0)
        begin_turn(budget);
    TAILQ_INSERT_TAIL(&budget->line, task, link);
    task->in_line = true;
    kv_budget_note_waiting(budget, task);
}

void kv_budget_leave_line(kv_budget *budget, kv_task *task) {
    if (task == TAILQ_FIRST(&budget->line))
        begin_turn(budget);
    if (task == budget->starved)
        budget->starved = NULL;
    TAILQ_REMOVE(&budget->line, task, link);
    budget->line_length--;
    task->in_line = false;
}

char *kv_budget_explain(const kv_budget *budget, const kv_task *task) {
    if (task->measured && !fits_beside(budget, task, budget->reserved))
        return kv_format("waiting for %" PRIu64 " bytes of memory: running jobs hold %" PRIu64
                         " and downloads hold %" PRIu64 ", of %" PRIu64 " (--memory-limit)",
                         task->footprint, budget->reserved - budget->kept, budget->kept,
                         budget->limit);
    if (must_make_way(budget, task))
        return kv_format("waiting behind earlier work that needs %" PRIu64
                         " bytes of memory, of %" PRIu64 " (--memory-limit)",
                         budget->starved->footprint, budget->limit);
    return NULL;
}
