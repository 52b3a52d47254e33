/* A defined op may cost anything, so its plan is thinned to a few seconds of work. */
#pragma once

#include "daemon/judge/plan/probe.h"

void kv_plan_afford(kv_plan *plan, bool is_deep);
