/* One live job. For the files of daemon/jobs. */
#pragma once

#include "daemon/jobs/ticket.h"
#include "daemon/wire/suite.h"

typedef enum {
    KV_UNCOUNTED,
    KV_UNSTARTED, /* admitted, and waiting for its first row */
    KV_AWAITING,  /* its uploads */
    KV_SCHEDULED,
    KV_ENDING /* its last row is being written */
} kv_phase;

/* What a posted job keeps until it is admitted to the open run that it names. */
typedef struct {
    json_t *posted;
    kv_suite suite; /* once it is borrowed */
    bool completed, valid;
    kv_error error;
} kv_joining;

/* A run as its jobs see it. */
typedef struct kv_roster {
    const char *run_id;
    int64_t members;      /* live ones */
    int64_t busy_members; /* those that aren't awaiting uploads */
    void (*count_ending)(struct kv_roster *self, const char *counts_as);
    void (*note_change)(struct kv_roster *self); /* after a member has started or gone */
} kv_roster;

/* What a job's row and its run need of its result, the rest of which is in its document. */
typedef struct {
    kv_verdict verdict;
    const char *counts_as, *diagnosis; /* static names; the second may be NULL */
    char backend_hash[sizeof((kv_result){0}.backend_hash)];
    double limit_used;
    int64_t ns[KV_CLOCK_END];
} kv_job_finding;

typedef struct {
    kv_ticket ticket;

    /* Fixed once it is admitted, so any thread may read them. */
    kv_request request;
    kv_case_id case_id;
    char *canonical;

    kv_joining *joining; /* until it is admitted to the run that it names */
    char *unreadable;    /* why this release can't run a resumed one, or NULL */
    kv_backend *backend;
    kv_roster *run;
    int64_t position;

    kv_phase phase;
    kv_task task;
    uint64_t ready_ns;
    bool known_feasible; /* under this daemon's settings */
    bool cancel_asked, released;

    /* Of an op that has steps, which take too long to trace on the loop. */
    struct {
        bool is_running;
        kv_task_size size;
        uint64_t footprint;
        char *refusal; /* why it isn't feasible, or NULL */
    } survey;

    kv_job_finding finding; /* all zeros until there is a verdict */
} kv_job;

/* From any thread. */
kv_ticket *kv_job_read(kv_jobs *jobs, json_t *json, kv_error *error);

/* Whether this daemon can run a validated spec: a kv_job_admitter, for any thread. */
bool kv_job_is_feasible(void *jobs, const kv_spec *spec, kv_error *error);

/* From any thread: takes a request. Once that is validated, seal the job, which describes it for
 * good in time that grows with its values. */
kv_job *kv_job_new(kv_jobs *jobs, const kv_request *request);
void kv_job_seal(kv_job *job);

/* Whether the queue's limits leave room for it. */
bool kv_job_has_room(const kv_job *job, kv_error *error);

/* Counts a new or resumed job, which is in `run` unless that is NULL. */
void kv_job_enrol(kv_job *job, kv_roster *run, int64_t position);

/* Frees its `joining`, if it has one. */
void kv_job_end_joining(kv_job *job);

/* Queues one that was awaiting its uploads. */
void kv_job_proceed(kv_job *job);

/* Ends one that isn't scheduled with the verdict `error`. */
void kv_job_give_up(kv_job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));

kv_state kv_job_state(const kv_job *job);

/* In judging.c: these make the job's task, whose `done` is left to set. An op that has steps needs
 * its survey first. */
void kv_job_prepare_survey(kv_job *job);
void kv_job_prepare_task(kv_job *job);
kv_task_size kv_task_size_of(const kv_spec *spec);

/* In job_record.c, for any thread. The first is for any state but done, and `waiting` may be NULL.
 */
char *kv_job_document(const kv_job *job, kv_state state, const char *waiting);
void kv_job_conclude(kv_job *job, const kv_result *result);
bool kv_job_put(kv_ticket *ticket, kv_db *db, kv_error *error);
