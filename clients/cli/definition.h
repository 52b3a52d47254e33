/* Ops that the user defines in a file. */
#pragma once

#include "daemon/base/error.h"

#include <jansson.h>

/* Gives a spec the definition that kv_load_object finds. An op that has no name yet takes the
 * file's. */
void kv_spec_define(json_t *spec, const char *source);

/* Ends keval with the daemon's refusal of a job or a suite. One that is about a step of a
 * definition shows that step, with a caret under the column. */
_Noreturn void kv_die_refused(const json_t *posted, const kv_error *error);
