/* Taking up the jobs and runs that the last daemon left unfinished. */
#pragma once

#include "daemon/jobs/ticket.h"

bool kv_recover(kv_jobs *jobs, kv_error *error);
