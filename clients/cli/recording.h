/* The run that holds a command's jobs, and what becomes of it: retries, JUnit and the push. */
#pragma once

#include "clients/cli/task.h"

typedef struct {
    const kv_arguments *arguments;
    kv_server *central; /* of --push, or NULL */
    kv_task run;        /* its document is NULL while there is no run */
    json_t *files;      /* by a job's name, as kv_uploads has them; or NULL */
    json_t *retries;    /* lines for the report */
    char *unsent;
} kv_recording;

/* Before anything runs, so that a mistyped path or URL costs no time. */
kv_recording kv_recording_prepare(const kv_arguments *arguments);

/* Posts a suite. It stays open if failures are to be retried. */
void kv_recording_start(kv_recording *recording, const kv_session *session, json_t *suite);

/* For a command that posts its own jobs: if an option needs a run, opens one that the spec joins.
 * --name then names both. */
void kv_recording_gather(kv_recording *recording, const kv_session *session, json_t *spec);

/* Once the jobs have ended: retries the failures, ends the run, and writes its files. */
void kv_recording_finish(kv_recording *recording, const kv_session *session);

/* After the report: tells what the retries showed, pushes, and frees it. */
kv_exit kv_recording_deliver(kv_recording *recording);

/* Those of the job with that spec, or NULL. */
const json_t *kv_recording_files(const kv_recording *recording, const json_t *spec);
