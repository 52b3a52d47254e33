/* From a spec to a verdict. Built-in, plugin and uploaded outputs are judged alike. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/ops/op.h"

/* Checks a spec and fills in its defaults; a second call changes nothing. It doesn't look the
 * backend up. Quick enough for the loop thread. */
bool kv_spec_validate(kv_spec *spec, kv_error *error);

/* The most memory that judging a validated job takes. A plan leaves out, and counts as skipped,
 * the probes that need more than `memory_limit`. Building a plan takes under a millisecond. */
uint64_t kv_spec_footprint(const kv_spec *spec, uint64_t memory_limit);

/* A single case's tensors. Inputs are numbered from 0. */
enum { KV_TENSOR_EXPECTED = KV_MAX_INPUTS, KV_TENSOR_OUTPUT, KV_TENSOR_END };

/* Stands for a probe's number in a job that isn't a plan. */
enum { KV_NO_PROBE = -1 };

/* What an external client said in place of an output, or beside one (with no verdict). */
typedef struct {
    kv_verdict verdict;
    char message[320], device[256];
    uint64_t kernel_ns, device_ns;
} kv_report;

/* A job's stored tensors, as whole storages. Any function may be NULL. */
typedef struct kv_job_files kv_job_files;
struct kv_job_files {
    /* An upload, aligned and readable until the next probe is asked for; NULL if there is none. */
    const void *(*upload)(kv_job_files *self, int probe, int tensor);

    /* False if there is none. A plan's own report, at KV_NO_PROBE, covers probes without either. */
    bool (*report)(kv_job_files *self, int probe, kv_report *report);

    /* Stores the kernel's output, for `keep`. Its padding is zeroed. */
    bool (*keep)(kv_job_files *self, int probe, const void *storage, uint64_t bytes,
                 kv_error *error);
};

typedef struct {
    kv_backend *backend;
    kv_executor *executor;
    kv_job_files *files; /* or NULL */
    uint64_t memory_limit;
} kv_judge_context;

/* Runs and judges a validated job, into a zeroed result. A cancelled job gets no verdict. */
void kv_judge(const kv_spec *spec, const kv_judge_context *context, kv_result *result);

/* Writes an input or the expected output of a validated single case to `storage`, which has
 * kv_tensor_bytes. Uploads take the place of what they replace. `expected` has the output's layout
 * with zero padding, and needs memory for the inputs too. */
bool kv_tensor_materialise(const kv_spec *spec, int probe, int tensor,
                           const kv_judge_context *context, void *storage, kv_error *error);
