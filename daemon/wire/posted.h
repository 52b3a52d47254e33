/* A job as it was posted, once read, and the limits on what may be posted. */
#pragma once

#include "daemon/model/result.h"
#include "daemon/wire/json.h"

enum {
    KV_MAX_SUITE_JOBS = 100000,
    KV_MAX_LABELS = 64,
    KV_LABEL_KEY_SIZE = 256,
    KV_LABEL_VALUE_SIZE = 4096,
    KV_REASON_SIZE = 4096,
    KV_JOB_NAME_SIZE = 256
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
    json_t *name;   /* the same; never empty */
    kv_expectation expect;
    char run[40]; /* the run to join, or "" */
} kv_request;
void kv_request_free(kv_request *request);

/* What identifies a validated spec's test across nights and releases: 16 hex digits. */
typedef struct {
    char text[17];
} kv_case_id;
