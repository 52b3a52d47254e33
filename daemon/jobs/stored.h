/* A job as the store has it, live or long finished, and one of its cases. These block. */
#pragma once

#include "daemon/jobs/holdings.h"
#include "daemon/jobs/settings.h"
#include "daemon/store/records.h"

typedef struct {
    kv_jobs *jobs;
    char id[KV_UUID_SIZE];
    json_t *document;
    kv_request request; /* validated */
    bool awaits_uploads, has_ended;
    kv_holdings holdings;

    /* After kv_stored_job_choose. */
    int probe;
    kv_spec chosen;
} kv_stored_job;

/* Close it afterwards, even on failure. */
bool kv_stored_job_open(kv_stored_job *job, kv_jobs *jobs, const char *id, kv_error *error);
void kv_stored_job_close(kv_stored_job *job);

/* Picks a probe of a plan or, with KV_NO_PROBE, a job that is a single case. It may be
 * called again. */
bool kv_stored_job_choose(kv_stored_job *job, int probe, kv_error *error);

/* Of the chosen case; NULL with KV_NOT_FOUND for a tensor that it lacks. */
const kv_tensor_spec *kv_stored_job_tensor(const kv_stored_job *job, int tensor, kv_error *error);

/* The reply that lists a plan's probes. */
char *kv_stored_job_probes(const kv_stored_job *job, kv_error *error);

/* The validated request in a job's document. On failure there is nothing to free. */
bool kv_request_recover(const json_t *document, kv_request *request, kv_error *error);

/* Whether it is a plan's, whose probes aren't the ones that this release would number so. */
bool kv_is_from_older_planner(const json_t *document);

/* Spool filters, whose context is the kv_jobs. */
bool kv_stored_job_is_gone(void *jobs, const char *id);
bool kv_stored_job_can_spare_files(void *jobs, const char *id);
