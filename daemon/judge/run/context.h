/* What judging a job has to hand: a backend, threads, and the job's files. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/model/report.h"

/* A single case's files. Inputs are numbered from 0, and the others from these. */
enum {
    KV_TENSOR_EXPECTED = KV_MAX_INPUTS,
    KV_TENSOR_OUTPUT = KV_TENSOR_EXPECTED + KV_MAX_OUTPUTS,
    KV_TENSOR_NEXT_SEED = KV_TENSOR_OUTPUT + KV_MAX_OUTPUTS, /* a sampler's second sample */
    KV_TENSOR_END
};

/* The tensor that a file holds; NULL if the case has none of that number. */
static inline const kv_tensor_spec *kv_tensor_of(const kv_spec *spec, int tensor) {
    if (tensor < KV_TENSOR_EXPECTED)
        return tensor < spec->input_count ? &spec->inputs[tensor] : NULL;
    int output = (tensor - KV_TENSOR_EXPECTED) % KV_MAX_OUTPUTS;
    return output < spec->output_count ? &spec->outputs[output] : NULL;
}

/* Stands for a probe's number in a job that isn't a plan. */
enum { KV_NO_PROBE = -1 };

/* A job's stored tensors, as whole storages. Any function may be NULL. */
typedef struct kv_job_files kv_job_files;
struct kv_job_files {
    /* An upload, aligned and readable until the next probe is asked for; NULL if there is none. */
    const void *(*upload)(kv_job_files *self, int probe, int tensor);

    /* False if there is none. A plan's own report, at KV_NO_PROBE, covers probes without either. */
    bool (*report)(kv_job_files *self, int probe, kv_report *report);

    /* Stores one of the kernel's outputs, for `keep`. Its padding is zeroed. */
    bool (*keep)(kv_job_files *self, int probe, int tensor, const void *storage, uint64_t bytes,
                 kv_error *error);
};

typedef struct {
    kv_backend *backend;
    kv_executor *executor;
    kv_job_files *files; /* or NULL */
    uint64_t memory_limit;
    kv_backend *baseline; /* or NULL */
} kv_judge_context;
