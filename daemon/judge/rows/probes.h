/* Steps that the row ops' plans share. */
#pragma once

#include "daemon/judge/plan.h"

/* 0-d if the probe is invalid, and so will be dropped. */
kv_shape kv_probe_output_shape(const kv_spec *probe);

void kv_probe_arrange_inputs(kv_spec *probe, kv_arrangement arrangement);
void kv_probe_arrange_output(kv_spec *probe, kv_arrangement arrangement);

/* Fills the inputs from `low` to `high`, or from 0 if unsigned. Where the op's result is then the
 * same in any order, it is judged exactly. */
void kv_probe_whole_numbers(kv_spec *probe, int low, int high);

/* Stretches a tensor's first axis of several elements, so that its last lies past 2^31. */
void kv_probe_spread(kv_tensor_spec *tensor, kv_shape shape);

void kv_plan_matmul(kv_plan *plan);
