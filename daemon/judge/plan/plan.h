/* The probe plan: the single cases that a job without shapes stands for. */
#pragma once

#include "daemon/judge/plan/probe.h"

/* The probes of a validated plan job. The same job always gives the same probes. */
void kv_plan_build(kv_plan *plan, const kv_spec *job);
void kv_plan_free(kv_plan *plan);
