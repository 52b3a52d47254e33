/* What the store's files share about rows: their codes, and the tables that name things once. */
#pragma once

#include "daemon/store/db.h"
#include "daemon/store/observations.h"
#include "daemon/store/records.h"

enum { KV_HOUR_MS = 3600000, KV_DAY_MS = 24 * KV_HOUR_MS };

/* The `outcome` column, which joins a job's state and its verdict. SQL has these as numbers. */
enum {
    KV_ROW_QUEUED,
    KV_ROW_RUNNING,
    KV_ROW_AWAITING_UPLOAD,
    KV_ROW_CANCELLED, /* the first that is final */
    KV_ROW_PASS,      /* the verdicts, in kv_verdict's order */
    KV_ROW_FAIL,
    KV_ROW_SKIP,
    KV_ROW_ERROR,
    KV_ROW_END
};
int kv_row_outcome(const char *state, kv_verdict verdict);
const char *kv_row_state(int outcome);
kv_verdict kv_row_verdict(int outcome);

/* A stored job, as the summaries know it. */
typedef struct {
    int64_t seq, series, labels, created_ms;
    int outcome;
} kv_job_row;

/* Each gives the row's id, and adds the row if it is new. */
int64_t kv_row_series(kv_db *db, const kv_job_record *job);
int64_t kv_row_label_set(kv_db *db, const kv_label *labels, int count);

/* A name for a list of strings, shaped like a UUID (version 8). */
typedef struct {
    char text[KV_UUID_SIZE];
} kv_fingerprint;
kv_fingerprint kv_fingerprint_of(const char *const *strings, int count);

/* Adds a final job to the counts or, with a weight of -1, takes it out. */
void kv_row_count(kv_db *db, const kv_job_row *job, int weight);

/* Adds a job that passed or failed to its case, or takes one out while its row is still there. */
void kv_case_observe(kv_db *db, const kv_job_row *row, const kv_job_record *job);
void kv_case_forget(kv_db *db, int64_t job_seq);

/* Deletes the job and all that hangs on it. The summaries stay. */
void kv_row_delete_job(kv_db *db, int64_t seq);

/* Of the run with that id or, if there is none, of a new one that is `arriving`. */
int64_t kv_row_run(kv_db *db, const char *id, int64_t created_ms);

/* Lets only the best attempt at this run's shard stand, and tells whether that is this one. */
bool kv_shard_settle(kv_db *db, int64_t seq);

/* Writes the merged run anew from its shards. */
void kv_shard_merge(kv_db *db, const char *merged_id);
