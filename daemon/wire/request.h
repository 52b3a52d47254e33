/* A job as it is posted, and its canonical form. */
#pragma once

#include "daemon/model/result.h"
#include "daemon/wire/json.h"

enum {
    KV_MAX_LABELS = 64,
    KV_LABEL_KEY_SIZE = 256,
    KV_LABEL_VALUE_SIZE = 4096,
    KV_REASON_SIZE = 4096
};

/* A known failure. With neither classes nor checks, any failure is waived. */
typedef struct {
    bool fails;
    unsigned classes; /* bit N waives wrong values in element class N, and in no other */
    unsigned checks;  /* bit N waives check N */
} kv_expectation;

typedef struct {
    kv_spec spec;
    bool has_seed;  /* if not, the caller sets spec.seed before validating */
    json_t *labels; /* an object of strings, or NULL */
    json_t *reason; /* a string, or NULL */
    kv_expectation expect;
    char run[40]; /* the run to join, or "" */
} kv_request;

/* Checks types and names, and leaves the rest to kv_spec_validate. On failure there is nothing to
 * free. */
bool kv_request_read(const json_t *json, kv_request *request, kv_error *error);
void kv_request_free(kv_request *request);

/* A validated request in canonical form: a job document's `spec`. Reading and validating it gives
 * the same spec and case. It leaves out `run`, so that a replay doesn't try to join a run that has
 * closed. */
char *kv_request_text(const kv_request *request);

/* What identifies a validated spec's test across nights and releases: 16 hex digits. */
typedef struct {
    char text[17];
} kv_case_id;
kv_case_id kv_case_of(const kv_spec *spec);

/* The count that a result adds to in its run: its verdict's name, "xfail" or "xpass". */
const char *kv_counts_as(const kv_expectation *expect, const kv_result *result);
