/* Jobs and runs, for people. */
#pragma once

#include "clients/cli/json.h"
#include "clients/cli/session.h"
#include "clients/cli/table.h"

/* The verdict and its evidence; for a failure, the smallest case and a line that replays it. */
void kv_report_job(const kv_session *session, const json_t *job);

/* The same or, with --json, the document. Releases the job, and gives the exit status it calls for.
 */
kv_exit kv_conclude_job(const kv_session *session, json_t *job);

/* The command that judges a spec again on the same kernel, unless it needs files to be uploaded. */
void kv_print_replay(const kv_session *session, const json_t *spec);

#define KV_JOB_HEADINGS "verdict,op,dtype,case,max ULP,KS p,time"
void kv_add_job_row(kv_table *table, const json_t *job);

/* A small run's jobs, a large one's failures by cause, and the counts. Otherwise like
 * kv_conclude_job. */
kv_exit kv_conclude_run(const kv_session *session, json_t *run);
