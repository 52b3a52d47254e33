/* The parts of a job, read and written, for the rest of this folder. */
#pragma once

#include "daemon/ops/catalogue/catalogue.h"
#include "daemon/wire/field.h"
#include "daemon/wire/posted.h"
#include "daemon/wire/writer.h"

typedef enum {
    KV_JOB_OP,
    KV_JOB_DTYPE,
    KV_JOB_DEFINITION,
    KV_JOB_BACKWARD,
    KV_JOB_SHAPES,
    KV_JOB_SHAPE,
    KV_JOB_PLAN,
    KV_JOB_SEED,
    KV_JOB_PARAMS,
    KV_JOB_SCALAR,
    KV_JOB_SCALAR_DRAWN,
    KV_JOB_OUTPUT,
    KV_JOB_OUTPUTS,
    KV_JOB_RUN,
    KV_JOB_EXPECT,
    KV_JOB_REASON,
    KV_JOB_NAME,
    KV_JOB_BACKEND, /* a suite may give defaults for the fields from here on */
    KV_JOB_TOLERANCE,
    KV_JOB_INPUTS,
    KV_JOB_LABELS,
    KV_JOB_GENERATOR,
    KV_JOB_REPEAT,
    KV_JOB_TIMEOUT,
    KV_JOB_KEEP,
    KV_JOB_BOUNDS,
    KV_JOB_LAYOUTS,
    KV_JOB_RANK,
    KV_JOB_IN_PLACE,
    KV_JOB_MIN_COVERAGE,
    KV_JOB_BENCH,
    KV_JOB_BASELINE,
    KV_JOB_FIELD_END,
    KV_JOB_MATRIX = KV_JOB_FIELD_END, /* only a suite's entry has one */
    KV_ENTRY_FIELD_END
} kv_job_field;
extern const char *const kv_job_field_names[KV_ENTRY_FIELD_END];

extern const char *const kv_plan_names[KV_DEEP_PLAN + 1];

typedef struct {
    kv_field at[KV_ENTRY_FIELD_END];
} kv_job_fields;

/* The members of a job that is posted alone. */
bool kv_read_job_fields(const kv_field *body, kv_job_fields *fields);

/* Reads a job whose fields come in layers, such as a suite's defaults and an entry. A later layer's
 * field replaces an earlier one's, but params and labels merge. */
bool kv_request_read_layers(const kv_job_fields *layers, int count, kv_request *request);

kv_suggestion kv_suggest_op(const char *name);

/* Each of these leaves its result alone if the field is omitted. `name` has KV_NAME_SIZE. */
bool kv_read_op(const kv_field *field, const kv_op **op, char *name);
bool kv_read_dtype(const kv_field *field, kv_dtype *dtype);
bool kv_read_definition(const kv_field *field, kv_spec *spec); /* replaces its custom op */
bool kv_read_backward(const kv_field *field, kv_spec *spec);   /* replaces its op */
bool kv_read_backend(const kv_field *field, char *name);
bool kv_read_inputs(const kv_field *field, kv_spec *spec);
bool kv_read_outputs(const kv_field *first, const kv_field *all, kv_spec *spec);
bool kv_read_offer(const kv_field *at, kv_offer *offer); /* `at` has a job's fields */
bool kv_read_tolerance(const kv_field *field, kv_tolerance *tolerance);
bool kv_read_expectation(const kv_field *field, kv_expectation *expect);

/* Adds to *labels, which may start as NULL. */
bool kv_read_labels(const kv_field *field, json_t **labels);

/* The inputs but for a single case's scalar, which has a field of its own. */
int kv_listed_inputs(const kv_spec *spec);

/* Of tensor t. It leaves out a dtype that the job's implies, so that a replay can change that. */
void kv_write_tensor_members(kv_writer *out, const kv_spec *spec, int t);

/* As a job's members. */
void kv_write_offer(kv_writer *out, const kv_offer *offer);

void kv_write_definition(kv_writer *out, const char *key, const kv_op *op);
void kv_write_tolerance(kv_writer *out, const char *key, const kv_tolerance *tolerance);
void kv_write_limits(kv_writer *out, const char *key, const kv_limits *limits);
void kv_write_param(kv_writer *out, const char *key, const kv_param_info *param, kv_number value);

/* Nothing if no failure is expected. */
void kv_write_expectation(kv_writer *out, const char *key, const kv_expectation *expect);

/* In canonical form. */
void kv_write_spec(kv_writer *out, const char *key, const kv_spec *spec);
