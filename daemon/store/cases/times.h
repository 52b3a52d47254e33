/* Each case's series of times, and the slowdowns in them. Every time keeps what its series had come
 * to with it, so one that arrives late or is taken out costs only the times after it. */
#pragma once

#include "daemon/store/cases/observations.h"
#include "daemon/store/rows.h"

/* Adds a pass of the case with that seq, if it has a time. */
void kv_times_add(kv_db *db, int64_t case_seq, const kv_job_row *row, const kv_job_record *job);

/* Takes a pass out again. */
void kv_times_forget(kv_db *db, int64_t case_seq, const kv_moment *at);

/* Works out the pending series. kv_case_close calls it, and must precede those below. */
void kv_times_close(kv_db *db);

/* Before a pass expires, deletes those earlier times that its series can no longer need. */
void kv_times_trim(kv_db *db, int64_t case_seq, const kv_moment *at);

/* Works out the series that a migration has made. */
void kv_times_complete(kv_db *db);

/* Brings the slowdowns into line with an acceptance that has come or was withdrawn. */
void kv_times_apply_acceptance(kv_db *db, int64_t ruling_seq);

/* Gives how many times there are up to and including a job's, on that clock, oldest first. `ns` has
 * room for KV_PACE_WINDOW. */
int kv_times_up_to(kv_db *db, int64_t job_seq, kv_clock clock, int64_t *ns);
