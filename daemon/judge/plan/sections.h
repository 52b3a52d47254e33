/* The parts of a plan. Each adds the deep plan's probes too, when the job asks for them. */
#pragma once

#include "daemon/judge/plan/sketch.h"

void kv_plan_sizes(kv_planner *planner);
void kv_plan_layouts(kv_planner *planner);
void kv_plan_values(kv_planner *planner);
void kv_plan_sequences(kv_planner *planner);

void kv_plan_scales(kv_planner *planner); /* a defined op's values */
