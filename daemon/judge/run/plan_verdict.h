/* From what a plan's probes found to its verdict and summary. */
#pragma once

#include "daemon/judge/explain/copies.h"
#include "daemon/judge/explain/plan_causes.h"
#include "daemon/judge/plan/probe.h"
#include "daemon/judge/run/context.h"

typedef struct {
    const kv_judge_context *context;
    kv_session *session;
    kv_result *total;
    kv_plan_causes causes;
    int vacuous, judged, searched;
    kv_failure *nearest;  /* the passing probe that came nearest to its pooled limits */
    uint64_t bytes_moved; /* by the untimed probes too */
    kv_verdict *verdicts; /* by probe */
    bool none_fitted;     /* the job's bounds leave no probe that the memory holds */
    bool stopped, cancelled;
    kv_right_outputs earlier;
    const kv_spec *first_passed, *telling; /* probes to experiment on, or NULL */
    kv_diagnosis remark;                   /* a client's, on a pass */
    char first_reason[KV_VERDICT_END][KV_SUMMARY_SIZE];
} kv_plan_progress;

/* Keeps the smallest few, in order. A case that was shrunk, and so has no probe's number, goes
 * first. */
void kv_list_failure(kv_result *total, int probe, const kv_spec *spec, const kv_result *result);

void kv_plan_conclude(kv_plan_progress *run, const kv_spec *job, const kv_plan *plan);
