/* Jobs and runs, for people. */
#pragma once

#include "clients/cli/json.h"
#include "clients/cli/session.h"
#include "clients/cli/table.h"

/* Reports a job or a run or, with --json, prints its document. Releases it, and gives the exit
 * status that it calls for. */
kv_exit kv_conclude(const kv_session *session, json_t *document);

/* The verdict and its evidence; for a failure, the smallest case and a line that replays it. */
void kv_report_job(const kv_session *session, const json_t *job);
void kv_report_job_briefly(const kv_session *session, const json_t *job);

/* A small run's jobs, any run's failures by cause, and the counts. */
void kv_report_run(const kv_session *session, const json_t *run);

/* The command that judges a spec again on the same kernel, unless that takes uploads. Where
 * the daemon lacks the kernel, as it does a pushed job's, it says what to bring instead. */
void kv_print_replay(const kv_session *session, const json_t *spec);

/* What a plan left out because of the kernel's offer. Returns whether there was anything. */
bool kv_print_untried(const json_t *job);

/* A last line that nobody can miss, if any of these jobs passed on few of its probes. */
void kv_warn_of_low_coverage(const json_t *jobs);

#define KV_JOB_HEADINGS "verdict,op,dtype,name,case,max ULP,limit used,KS p,time"
void kv_add_job_row(kv_table *table, const json_t *job);
