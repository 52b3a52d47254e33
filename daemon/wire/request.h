/* Reading a posted job, and writing its canonical form. */
#pragma once

#include "daemon/wire/posted.h"

/* Checks types and names, and leaves the rest to kv_spec_validate. On failure there is nothing to
 * free. */
bool kv_request_read(const json_t *json, kv_request *request, kv_error *error);

/* A validated request in canonical form: a job document's `spec`. Reading and validating it gives
 * the same spec and case. It leaves out `run`, so that a replay doesn't try to join a run that has
 * closed. */
char *kv_request_text(const kv_request *request);

kv_case_id kv_case_of(const kv_spec *spec);

/* Its spec's case or, if the job has a name, one that also depends on that. */
kv_case_id kv_case_of_request(const kv_request *request);

/* The count that a result adds to in its run: its verdict's name, "xfail" or "xpass". */
const char *kv_counts_as(const kv_expectation *expect, const kv_result *result);
