/* The probe plan: the single cases that a job without shapes stands for. */
#pragma once

#include "daemon/ops/op.h"

typedef struct {
    const char *purpose; /* static text, such as "transposed output" */
    kv_spec spec;        /* a validated single case that replays alone */
} kv_probe;

typedef struct {
    const kv_spec *job;
    kv_probe *probes;
    int count, capacity;
} kv_plan;

/* The probes of a validated plan job. The same job always gives the same probes. */
void kv_plan_build(kv_plan *plan, const kv_spec *job);
void kv_plan_free(kv_plan *plan);

/* For each kind of op's probes. Adds a probe with the job's op, dtype and settings, its own seed,
 * and one shape for every input. The caller may then change it, until the next is added.
 *
 * Afterwards kv_plan_build puts back whatever the job itself fixed (params, scalar, fills,
 * tolerance), validates each probe, and drops those that this made invalid. */
kv_spec *kv_plan_add(kv_plan *plan, const char *purpose, kv_shape shape);

/* Gives input k a shape of its own. Set every input's, in order. */
void kv_probe_shape(kv_spec *probe, int k, kv_shape shape);

void kv_probe_param(kv_spec *probe, const char *name, double value);

typedef enum {
    KV_TRANSPOSED, /* column-major */
    KV_STRIDED,    /* every other element */
    KV_PADDED,     /* the corner of a larger tile */
    KV_MISALIGNED, /* one element past an aligned address */
    KV_ARRANGEMENT_END
} kv_arrangement;

extern const char *const kv_input_purposes[KV_ARRANGEMENT_END];
extern const char *const kv_output_purposes[KV_ARRANGEMENT_END];

/* Lays out an input or the output, whose shape is `shape`. */
void kv_probe_arrange(kv_tensor_spec *tensor, kv_shape shape, kv_arrangement arrangement);

/* Each kind's probes, the deep plan's included when the job asks for it. */
void kv_plan_elementwise(kv_plan *plan);
void kv_plan_rows(kv_plan *plan);
void kv_plan_sampler(kv_plan *plan);
