/* What the files that write share: the tables that name things once, and the steps of a write. */
#pragma once

#include "daemon/store/codes.h"
#include "daemon/store/sql/db.h"

/* A job as it is being stored. */
typedef struct {
    int64_t seq, run, labels, build, created_ms;
    kv_series series;
    int outcome;
} kv_job_row;

/* Each gives the row's id, and adds the row if it is new. */
kv_series kv_row_series(kv_db *db, const kv_job_record *job);
int64_t kv_row_label_set(kv_db *db, const kv_label *labels, int count);

/* kv_hash_strings, shaped like a UUID (version 8). */
typedef struct {
    char text[KV_UUID_SIZE];
} kv_fingerprint;
kv_fingerprint kv_fingerprint_of(const char *const *strings, int count);

/* Of the run with that id or, if there is none, of a new one that is `arriving`. */
int64_t kv_row_run(kv_db *db, const char *id, int64_t created_ms);

/* Enters a run that lists show with `part`, which is itself or one of its shards. */
void kv_row_enter_run(kv_db *db, int64_t listed, int64_t part);

/* Lets only the best attempt at this run's shard stand, and not even that if it is this one and is
 * known to have been `replaced` elsewhere. */
void kv_shard_settle(kv_db *db, int64_t seq, bool replaced);

/* Writes the merged run anew from its shards, of which `shard` has just come. */
void kv_shard_merge(kv_db *db, const char *merged_id, int64_t shard);
