/* What the API says of a job. schema/job.json describes its document. */
#pragma once

#include "daemon/wire/request.h"
#include "daemon/wire/writer.h"

typedef struct {
    const char *host, *target, *cpu, *version;
} kv_environment;

typedef struct {
    const char *id;
    const char *state;
    const kv_request *request;       /* validated */
    const char *case_id, *canonical; /* its kv_case_of and kv_request_text */
    bool has_other_probes;           /* another release planned it, and its files are numbered so */
    const kv_environment *environment;
    int64_t created_ms, finished_ms; /* finished_ms is 0 until it is done or cancelled */
    double progress;                 /* shown while the state is "running" */
    const char *waiting;             /* why it can't have its memory yet, or NULL */
    const kv_result *result;         /* NULL until there is a verdict */
} kv_job_facts;

/* Always has id, state, verdict, case, summary, spec, env, created_at and finished_at; `run` in a
 * run; `counts_as` where that differs from the verdict. Labels are at spec.labels. A single case
 * that awaits an upload has `tensors`. */
char *kv_job_text(const kv_job_facts *job);

/* The members that judging adds, from `limits` to `log`. */
void kv_write_result(kv_writer *out, const kv_spec *spec, const kv_result *result);

/* The member "env". `result` may be NULL. */
void kv_write_environment(kv_writer *out, const kv_environment *environment,
                          const kv_result *result);

/* A step of shrinking: {"check","next"}, where `next` is a spec, or null at the end. */
char *kv_shrink_step_text(const char *check, const kv_spec *next);

/* An item of a plan's probes: {"probe","purpose","spec","tensors"}. */
void kv_write_probe(kv_writer *out, int number, const char *purpose, const kv_spec *spec);
