/* The memory that tasks share, and the line of those that wait for it. For the scheduler.
 *
 * A task that waits for running ones is starved: those end by themselves, so later tasks make way
 * for it. One that waits for a client to finish a download holds up no job, since that may take
 * hours. It only bars the downloads that would make it wait again. */
#pragma once

#include "daemon/jobs/task.h"

typedef struct {
    uint64_t limit, reserved;
    uint64_t brief, kept; /* of what is reserved: by brief jobs, and for clients */

    TAILQ_HEAD(, kv_task) line;
    int line_length;
    kv_task *starved; /* in the line, or NULL */

    /* A turn lasts while one task is first in line. */
    uint64_t turn, reserved_this_turn, kept_this_turn;
} kv_budget;

void kv_budget_init(kv_budget *budget, uint64_t limit);

/* Reserves the task's footprint, if that is free and no task in line has a better claim. */
bool kv_budget_reserve(kv_budget *budget, kv_task *task);
void kv_budget_release(kv_budget *budget, kv_task *task);

/* For a task that got no reservation. The first makes it the starved one if it should be. The
 * second tells whether it should leave its lane for the line. */
void kv_budget_note_waiting(kv_budget *budget, kv_task *task);
bool kv_budget_would_line_up(const kv_budget *budget, const kv_task *task);

void kv_budget_join_line(kv_budget *budget, kv_task *task);
void kv_budget_leave_line(kv_budget *budget, kv_task *task);

/* Why a queued task can't have its memory, as a new string; NULL if it only waits for its turn. */
char *kv_budget_explain(const kv_budget *budget, const kv_task *task);
