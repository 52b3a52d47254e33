/* Runs a plan's probes, and folds their results into one. */
#pragma once

#include "daemon/judge/run/context.h"

void kv_plan_run(const kv_spec *job, const kv_judge_context *context, kv_session *session,
                 kv_result *result);
