/* The tables of routes, and what their handlers share. */
#pragma once

#include "daemon/http/exchange.h"
#include "daemon/jobs/jobs.h"

extern const kv_route kv_job_routes[], kv_tensor_routes[], kv_history_routes[], kv_info_routes[];

/* The exchange as one who waits for a job or a run, for ?wait= or 30 seconds, to be answered with
 * 200 if it has ended and else 202. */
bool kv_caller_of(kv_exchange *exchange, kv_caller *caller, kv_error *error);
