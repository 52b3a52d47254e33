/* A suite of jobs, multiplied out one job at a time. */
#pragma once

#include "daemon/wire/request.h"

enum { KV_MAX_SHARDS = 10000, KV_RUN_NAME_SIZE = 256 };

/* kv_spec_validate, which lies above this layer. */
typedef bool kv_spec_validator(kv_spec *spec, kv_error *error);

typedef struct kv_suite_entries kv_suite_entries;

typedef struct {
    char name[KV_RUN_NAME_SIZE];    /* "" if it has none */
    char run_key[KV_RUN_NAME_SIZE]; /* shards with one key make one run; "" if it has none */
    char backend[KV_NAME_SIZE];     /* the entries' default; "builtin" if it has none */
    json_t *labels;                 /* an object of strings, or NULL */
    uint64_t seed;                  /* as given, else from run_key, else the fresh one */
    bool open;
    bool sharded;                 /* it has a "shard", even if that is "0/1" */
    int shard_index, shard_count; /* "shard":"3/40"; 0 of 1 if it has none */
    int64_t job_count;            /* in this shard */
    int64_t total_job_count;      /* in all shards */
    int64_t bytes;                /* of memory, roughly */
    kv_suite_entries *entries;
} kv_suite;

/* Reads the outline and counts the jobs, in time that grows with the JSON alone. It keeps a
 * reference to `json`. The same JSON and `fresh_seed` always give the same jobs, so pass a stored
 * run's seed to resume it. On failure there is nothing to free. */
bool kv_suite_read(json_t *json, uint64_t fresh_seed, kv_spec_validator *validate, kv_suite *suite,
                   kv_error *error);
void kv_suite_free(kv_suite *suite);

/* A copy that may outlive the suite. One thread shares and frees them all, but any may read. */
kv_suite kv_suite_share(const kv_suite *suite);

/* Expands and validates every job, other shards' too. `admit` may refuse one of this shard's, say
 * for its backend or its memory. The error names the entry. A large suite takes a second or so. */
typedef bool kv_job_admitter(void *context, const kv_spec *spec, kv_error *error);
bool kv_suite_check(const kv_suite *suite, kv_job_admitter *admit, void *context, kv_error *error);

/* Job `index` of this shard, seeded and validated. The caller sets its `run`. */
bool kv_suite_job(const kv_suite *suite, int64_t index, kv_request *request, kv_error *error);

/* A posted job that joins an open run: seeded and validated, with the suite's defaults. */
bool kv_suite_join(const kv_suite *suite, const json_t *job, kv_request *request, kv_error *error);
