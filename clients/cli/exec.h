/* A shell command as the kernel of an external job. */
#pragma once

#include "clients/cli/task.h"

/* Runs the command on each case of a job that awaits its output, and sends what it wrote. */
void kv_exec_job(kv_task *job, const char *command);
