/* Which runs have a job of some op, dtype or case. The ledger is searched a stretch of runs at a
 * time, as they are asked about. */
#pragma once

#include "daemon/store/selection.h"

typedef struct {
    kv_db *db;
    kv_filter jobs;
    kv_sieve sieve;
    int64_t job_count, last_run;
    bool at_once;                    /* a stretch would cost as much as all */
    unsigned char *found, *searched; /* bits, by run and by stretch */
} kv_run_contents;

/* Only the filter's op, dtype and case count. */
kv_run_contents kv_run_contents_of(kv_db *db, const kv_filter *filter);
void kv_run_contents_free(kv_run_contents *contents);

/* Whether a run, or one of its shards, has such a job. */
bool kv_run_contents_has(kv_run_contents *contents, int64_t run);

/* Searches all at once, and gives a query for the seqs of the runs that lists show for them. */
sqlite3_str *kv_run_contents_select(kv_run_contents *contents);
