/* One entry of a suite, and the jobs that it multiplies out to. */
#pragma once

#include "daemon/wire/parts.h"

/* An op and a dtype, as fields' values. A NULL dtype leaves the op's default. */
typedef struct {
    json_t *op, *dtype;
} kv_pairing;

typedef struct {
    kv_pairing *pairings;
    int64_t pairing_count;
    int64_t job_count; /* saturates above KV_MAX_SUITE_JOBS */
    int64_t weight;    /* of the average job: see kv_json_weight */
    bool several_ops;
} kv_suite_entry;

/* Checks the lists and counts the jobs. The entry needs freeing even on failure. */
bool kv_entry_read(const kv_field *field, kv_suite_entry *entry);
void kv_entry_free(kv_suite_entry *entry);

/* Reads job `index`, unvalidated. The op varies slowest, then the dtype, then the matrix. */
bool kv_entry_job(const kv_field *field, const kv_suite_entry *entry, const kv_job_fields *defaults,
                  int64_t index, kv_request *request);

/* For `inputs` that were written for many ops: those that take none do without. */
void kv_drop_shared_inputs(kv_spec *spec);

/* What reading a value costs: one for each value in it, and for each 64 bytes of its text. */
int64_t kv_json_weight(const json_t *json);
