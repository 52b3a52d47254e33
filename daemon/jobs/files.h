/* Which files a job needs and has, and the judge's way to them. For any thread but the loop's,
 * save the functions that take no spool. */
#pragma once

#include "daemon/jobs/holdings.h"
#include "daemon/judge/judge.h"

/* These stand where a tensor's number does. A client may report its device or timing, and later a
 * verdict. */
enum { KV_REPORT_FILE = KV_TENSOR_END, KV_VERDICT_FILE };

enum { KV_PROBE_DIGITS = 6 }; /* at most, in a name */

kv_file_name kv_file_of(const char *job, int probe, int tensor);

/* "inputs/0", "expected", "output", "outputs/1" and so on, as in the routes. */
typedef struct {
    char text[24];
} kv_tensor_text;
kv_tensor_text kv_tensor_name(int tensor);
bool kv_tensor_find(const char *name, int *tensor, kv_error *error);

static inline bool kv_is_expected(int tensor) {
    return tensor >= KV_TENSOR_EXPECTED && tensor < KV_TENSOR_OUTPUT;
}

/* Whether a case, or each probe of a plan, can't be judged without that upload, or without any. */
bool kv_upload_is_needed(const kv_spec *spec, int tensor);
bool kv_needs_uploads(const kv_spec *spec);

/* Whether uploads, or reports in their place, are there for the whole job. */
bool kv_uploads_are_complete(kv_holdings *holdings, const kv_spec *spec);

typedef struct {
    kv_job_files files;
    kv_holdings holdings;
    int probe; /* whose uploads are mapped */
    kv_mapping uploads[KV_TENSOR_END];
} kv_spooled_files;

void kv_spooled_files_open(kv_spooled_files *self, kv_spool *spool, const char *job,
                           const kv_spec *spec);
void kv_spooled_files_close(kv_spooled_files *self);
