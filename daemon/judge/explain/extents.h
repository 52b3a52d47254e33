/* Which extents of which axis tell a plan's failing probes from its passing ones. */
#pragma once

#include "daemon/judge/plan/probe.h"
#include "daemon/model/result.h"

void kv_diagnose_extents(const kv_spec *job, const kv_plan *plan, const kv_verdict *verdicts,
                         kv_result *total);
