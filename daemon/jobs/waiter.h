/* Callers who wait for a job or a run. */
#pragma once

#include "daemon/jobs/ticket.h"

typedef struct {
    bool until_client_needed; /* else only its end, or the deadline, brings the answer */
    bool needs_write;         /* no answer before its changes so far, or its first row, is stored */
} kv_wait_terms;

void kv_waiter_add(kv_ticket *ticket, const kv_caller *caller, kv_wait_terms terms);

/* The same for an id, which need not be live. */
void kv_waiter_add_by_id(kv_jobs *jobs, kv_noun noun, const char *id, const kv_caller *caller,
                         kv_wait_terms terms);

/* Looks at every deadline now. */
void kv_waiters_review(kv_jobs *jobs);
