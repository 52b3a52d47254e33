/* Keeping cases up to date. A case is worked out from its observations, in the order that they ran.
 * So it doesn't depend on the order of their arrival, and a job can be taken out again. */
#pragma once

#include "daemon/store/rows.h"

/* For every job that passed or failed, even one that doesn't count. Gives its build, or 0. */
int64_t kv_build_observe(kv_db *db, const kv_job_record *job, int64_t created_ms);

/* Adds a job that passed or failed to its case, and gives the case's row. */
int64_t kv_case_observe(kv_db *db, const kv_job_row *row, const kv_job_record *job);

/* Writes the pending case. Call it before a commit. */
void kv_case_close(kv_db *db);

/* Takes a job out of its case. */
void kv_case_forget(kv_db *db, int64_t job_seq);

/* Before a job expires, deletes those earlier observations that its case can no longer need. */
void kv_case_trim(kv_db *db, int64_t job_seq);

/* Works out anew, host by host, each case whose seq is the first column of the rows. */
void kv_cases_work_out(kv_db *db, sqlite3_stmt *rows);

/* Works out the cases that a migration has left without `recent`, and their times. */
void kv_cases_complete(kv_db *db);

/* Brings the cases into line with a ruling that has come or changed. */
void kv_cases_apply_ruling(kv_db *db, int64_t ruling_seq);
