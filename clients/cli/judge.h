/* One job, taken to its verdict on the session's kernel. */
#pragma once

#include "clients/cli/uploads.h"

/* The finished job, or NULL if the daemon finds the spec invalid. */
json_t *kv_try_judge(const kv_session *session, const json_t *spec, kv_uploads from,
                     kv_error *error);
json_t *kv_judge_spec(const kv_session *session, const json_t *spec, kv_uploads from);

/* A job to run again: a stored one by its id, or a spec or a result as kv_load_object takes it. */
typedef struct {
    kv_session session;
    kv_task origin; /* only its document is set, unless the job is a stored one */
    json_t *spec;   /* with the command's options applied */
} kv_rerun;
void kv_rerun_open(kv_rerun *rerun, const kv_arguments *arguments);
void kv_rerun_close(kv_rerun *rerun);
