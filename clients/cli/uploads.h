/* Giving a job the tensors that it awaits. */
#pragma once

#include "clients/cli/task.h"

/* Where they come from, beside --exec. Either may be NULL. */
typedef struct {
    const kv_task *origin; /* a stored job whose uploads this one shares */
    const json_t *files;   /* as kv_describe_files takes them, and "seed" if one was given */
} kv_uploads;

/* False if --exec found its device or its program missing. In a suite an output file that is absent
 * or unfit fails its job; elsewhere it is a mistake. */
bool kv_supply(const kv_session *session, kv_task *job, kv_uploads from);
