/* A shell command as the kernel of an external job. */
#pragma once

#include "clients/cli/task.h"

/* Runs the command on each case of a job that awaits its output, and sends what it wrote.
 * `inputs`, if not NULL, lists files for the command that the daemon doesn't hold. False if the
 * command found its device or its program missing. */
bool kv_exec_job(kv_task *job, const char *command, const json_t *inputs);
