/* The parts of kv_spec_validate. */
#pragma once

#include "daemon/judge/judge.h"

/* Far beyond any memory, and small enough that sums of sizes can't overflow. */
#define KV_MAX_ELEMENTS (INT64_C(1) << 48)

/* Checks a tensor's fill, and its layout against its shape, and derives `layout`. Errors point
 * within the tensor object. */
bool kv_fill_validate(kv_tensor_spec *tensor, kv_error *error);
bool kv_layout_validate(kv_tensor_spec *tensor, kv_error *error);

/* Gives each tensor of a single case its shape. */
bool kv_shapes_validate(kv_spec *spec, kv_error *error);

bool kv_tolerance_validate(const kv_spec *spec, kv_error *error);

/* The inputs that aren't the scalar. */
int kv_spec_tensor_inputs(const kv_spec *spec);

bool kv_spec_is_exhaustive(const kv_spec *spec);

/* How many bits the inputs of an exhaustive sweep have together. */
int kv_spec_pattern_bits(const kv_spec *spec);

kv_limits kv_spec_limits(const kv_spec *spec, const kv_tolerance *tolerance);
