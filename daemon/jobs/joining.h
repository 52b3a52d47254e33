/* A posted job that names an open run, whose defaults complete it. */
#pragma once

#include "daemon/jobs/job.h"

bool kv_ticket_is_joining(const kv_ticket *ticket);

/* Admits such a job to its run, or refuses it. */
bool kv_job_join(kv_job *job, kv_error *error);
