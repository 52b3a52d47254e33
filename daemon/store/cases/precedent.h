/* The verdict that a job's is compared with: its case's last in the earlier runs of its run's name.
 * That is its own host's, unless another host has since shown that the kernel changed. */
#pragma once

#include "daemon/store/sql/db.h"

typedef struct {
    int64_t job_seq; /* 0 if there is none */
    bool stands;     /* it is another host's failure, which this job's pass doesn't clear */
} kv_precedent;

/* `run_id` is the job's run, or the merged run that it is in. False if the job doesn't count. */
bool kv_precedent_of(kv_db *db, const char *run_id, int64_t job_seq, kv_precedent *found);
