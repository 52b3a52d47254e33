/* A suite as it is written, made into one that the daemon takes. */
#pragma once

#include "clients/cli/session.h"

/* With the definitions that it names read in. */
json_t *kv_suite_load(const kv_arguments *arguments);

/* Turns each entry that has "files" into a named job that awaits them. Returns those files by the
 * jobs' names, as kv_uploads has them. */
json_t *kv_suite_take_files(json_t *suite, const kv_session *session);
