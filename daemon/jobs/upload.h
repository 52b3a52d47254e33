/* What external clients send for a job. These block, and return once it is on disk. Sending the
 * same again changes nothing; something else in its place is KV_CONFLICT. */
#pragma once

#include "daemon/jobs/stored.h"

/* Whether that many bytes are worth reading. */
bool kv_upload_is_plausible(const kv_stored_job *job, int tensor, uint64_t size, kv_error *error);

/* A tensor of the chosen case: its whole storage, or its view as a .npy file. */
bool kv_upload_tensor(kv_stored_job *job, int tensor, kv_scratch *body, bool says_npy,
                      kv_error *error);

/* For the chosen probe or, with none chosen, the whole job. */
bool kv_upload_report(kv_stored_job *job, const char *body, size_t size, kv_error *error);

/* Raw tensors and reports, of any cases, named as in the routes. All are stored, or none. */
bool kv_upload_bundle(kv_stored_job *job, kv_scratch *body, kv_error *error);

/* Whether the job has no more to wait for. */
bool kv_upload_is_complete(kv_stored_job *job);
