/* One live run. For the files of daemon/jobs. */
#pragma once

#include "daemon/jobs/job.h"

enum {
    KV_COUNT_PASS,
    KV_COUNT_FAIL,
    KV_COUNT_SKIP,
    KV_COUNT_ERROR,
    KV_COUNT_XFAIL,
    KV_COUNT_XPASS,
    KV_COUNT_CANCELLED,
    KV_COUNT_END
};
extern const char *const kv_count_names[KV_COUNT_END];

enum { KV_MOST_EXPANDED = 32 };

/* The members that are being made, with NULL for one that is no longer valid. */
typedef struct {
    kv_task task;
    struct kv_run *run; /* NULL unless it is under way */
    int64_t wanted, tried;
    kv_job *members[KV_MOST_EXPANDED];
} kv_expansion;

typedef struct kv_run {
    kv_ticket ticket;
    kv_suite suite;
    char *suite_text; /* until it is stored */
    bool admitted, open, cancelled;
    int64_t counts[KV_COUNT_END];

    /* Jobs are made from the suite a few at a time. Those that join come after the suite's. */
    kv_expansion expansion;
    int64_t next_position, unexpanded, joined;
    bool *already_stored; /* by position, for a resumed run; else NULL */
    kv_roster roster;

    int64_t last_activity_ms;
    bool has_news; /* since its row was written */
    char *saving_document;
    kv_verdict saving_verdict;
} kv_run;

/* From any thread. */
kv_ticket *kv_run_read(kv_jobs *jobs, json_t *json, kv_error *error);
kv_run *kv_run_new(kv_jobs *jobs, const kv_suite *taken);

/* Counts a new or resumed run, with the jobs that it has yet to expand. */
void kv_run_enrol(kv_run *run, int64_t unexpanded);
void kv_run_set_unexpanded(kv_run *run, int64_t unexpanded);

/* Adds one to the count of that name. */
void kv_run_count(kv_run *run, const char *name);

/* After a change in its members: makes more, or ends the run. */
void kv_run_advance(kv_run *run);

/* In expansion.c: starts making members, if there is room for more. */
void kv_run_expand(kv_run *run);

/* In run_record.c. */
kv_verdict kv_run_verdict(const kv_run *run);
char *kv_run_document(const kv_run *run, kv_state state, kv_wish wish);
bool kv_run_put(kv_ticket *ticket, kv_db *db, kv_error *error);
