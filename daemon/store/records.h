/* Jobs and runs as the store keeps them: the fields that queries need, and a JSON document. Strings
 * are borrowed: the caller's when writing, and valid only during the visit when reading. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/base/text.h"
#include "daemon/model/result.h"

typedef struct kv_db kv_db;

/* The states of jobs and of runs. */
typedef enum {
    KV_QUEUED,
    KV_RUNNING,
    KV_AWAITING_UPLOAD,
    KV_CANCELLED,
    KV_DONE,
    KV_OPEN,
    KV_INCOMPLETE,
    KV_STATE_END
} kv_state;
extern const char *const kv_state_names[KV_STATE_END];

/* What a case's latest verdicts, of which it shows so many, come to. */
enum { KV_RECENT = 16 };
typedef enum { KV_PASSING, KV_FAILING, KV_FLAKY, KV_INTERMITTENT, KV_STATUS_END } kv_case_status;
extern const char *const kv_case_status_names[KV_STATUS_END];

/* The times that a job may have, by their names in its `timing`. A later one is the better. */
typedef enum { KV_KERNEL_NS, KV_DEVICE_NS, KV_MEDIAN_NS, KV_CLOCK_END } kv_clock;
extern const char *const kv_clock_names[KV_CLOCK_END];

/* The best that two jobs both have, or else the first. */
kv_clock kv_best_clock(const int64_t ns[KV_CLOCK_END], const int64_t other_ns[KV_CLOCK_END]);

/* Keys are unique within a record. */
typedef struct {
    const char *key, *value;
} kv_label;

typedef struct {
    const char *id;
    const char *run_id; /* of a run already stored, or NULL */
    int64_t position;   /* in its run's suite */
    int64_t created_ms;
    const char *state;  /* by the API's name; "done" and "cancelled" are final */
    kv_verdict verdict; /* when done */
    const char *case_hash, *op, *dtype, *backend, *host, *target;
    const kv_label *labels;
    int label_count;
    uint64_t seed;

    /* When done. */
    const char *backend_hash; /* or NULL */
    const char *diagnosis;    /* the first one's kind, or NULL */
    bool excused;             /* it failed as its `expect` foretold: xfail */
    bool surprising;          /* it passed despite its `expect`: xpass */
    double limit_used;
    int64_t ns[KV_CLOCK_END]; /* 0 for a time that it lacks */
    const char *cpu;          /* or NULL */

    const char *document;
} kv_job_record;

typedef struct {
    const char *id;
    int64_t created_ms;
    const char *state;  /* by the API's name; "done" and "cancelled" are final */
    kv_verdict verdict; /* when final */
    const char *name, *backend, *host, *target; /* NULL stands for "" */
    const kv_label *labels;
    int label_count;

    /* A run with a key is a shard; without a count, the only one. Once final, it joins the merged
     * run of its key, name, backend and target, which lists show in its place. The store makes that
     * run's document from the shards' `counts`, `created_at` and `finished_at`. */
    const char *run_key;
    int shard_index, shard_count;
    bool sharded;  /* it was given its shard, so another host may retry even the only one */
    bool replaced; /* by another attempt, according to the daemon that exported it */

    const char *document;
    const char *request; /* the suite, stored by the first write and dropped once it is final */
} kv_run_record;

/* Inserts or replaces, and adds a job that is final to the history. A record that is already final
 * stays as it is. A job that ends before anyone is told of it needs only its final write. Lists
 * show what was written last. */
bool kv_db_put_job(kv_db *db, const kv_job_record *job, kv_error *error);
bool kv_db_put_run(kv_db *db, const kv_run_record *run, kv_error *error);

/* A new string, or NULL with KV_NOT_FOUND. */
char *kv_db_job_document(kv_db *db, const char *id, kv_error *error);
char *kv_db_run_document(kv_db *db, const char *id, kv_error *error);

/* A job or a run that isn't final. */
typedef struct {
    const char *id, *state, *document;
    const char *request; /* a run's, or NULL */
    const char *run_id;  /* a job's, or NULL */
    int64_t position, created_ms;
} kv_unfinished;
typedef void kv_unfinished_visitor(void *context, const kv_unfinished *record);

/* In order of arrival. */
bool kv_db_unfinished_jobs(kv_db *db, kv_unfinished_visitor *visit, void *context, kv_error *error);
bool kv_db_unfinished_runs(kv_db *db, kv_unfinished_visitor *visit, void *context, kv_error *error);

/* What a run's counts need of each of its stored jobs. */
typedef struct {
    const char *id, *state;
    int64_t position;
    kv_verdict verdict;
    bool excused, surprising;
} kv_run_member;
typedef void kv_member_visitor(void *context, const kv_run_member *member);
bool kv_db_run_members(kv_db *db, const char *run_id, kv_member_visitor *visit, void *context,
                       kv_error *error);

/* Ties an Idempotency-Key to `id`, unless it has an owner already, and gives the owner either way.
 * KV_INVALID if the owner came with another fingerprint (a hash of the route and body). A key lasts
 * as long as its owner, so write both in one piece of work. */
bool kv_db_claim_key(kv_db *db, const char *key, const char *fingerprint, const char *id,
                     char owner[KV_UUID_SIZE], kv_error *error);

/* Deletes a slice of the final jobs and runs created before a time; a run goes whole. Their counts
 * and cases stay. Repeat while `more`. */
typedef struct {
    int64_t before_ms;
    bool more;
} kv_expiry;
bool kv_db_expire(kv_db *db, kv_expiry *expiry, kv_error *error);
