/* What the API says of jobs and ops. schema/job.json describes a job's document. */
#pragma once

#include "daemon/ops/op.h"
#include "daemon/wire/request.h"

typedef struct {
    const char *host, *target, *cpu, *version;
} kv_environment;

typedef struct {
    const char *id;
    const char *state;
    const kv_request *request; /* validated */
    const kv_environment *environment;
    int64_t created_ms, finished_ms; /* finished_ms is 0 until it is done or cancelled */
    double progress;                 /* shown while the state is "running" */
    const kv_result *result;         /* NULL until there is a verdict */
} kv_job_facts;

/* Always has id, state, verdict, case, summary, spec, env, created_at and finished_at; `run` in a
 * run; `counts_as` where that differs from the verdict. Labels are at spec.labels. A single case
 * that awaits an upload has `tensors`. */
json_t *kv_job_json(const kv_job_facts *job);

/* Where a validated single case's elements lie in the bytes of the tensor routes:
 * {"inputs":[T...],"output":T}, each T {"dtype","shape","strides","offset","bytes"}. */
json_t *kv_tensors_json(const kv_spec *spec);

/* An item of a plan's probes: {"probe","purpose","spec","tensors"}. */
json_t *kv_probe_json(int number, const char *purpose, const kv_spec *spec);

json_t *kv_limits_json(const kv_limits *limits);

/* The whole reply of /v1/ops. */
json_t *kv_ops_json(void);

/* The reply of /v1/ops/NAME, for any spelling that a job takes. The error has a suggestion. */
json_t *kv_op_json(const char *name, kv_error *error);
