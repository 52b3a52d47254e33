/* What a tolerance comes to, in numbers. */
#pragma once

#include "daemon/ops/op.h"

/* For one of an op's outputs, of that dtype. `reduced_length` is 1 if there is none. */
kv_limits kv_op_limits(const kv_op *op, int output, kv_dtype dtype, const kv_tolerance *tolerance,
                       int64_t reduced_length);

/* For an output of a validated spec. */
kv_limits kv_spec_limits(const kv_spec *spec, int output, const kv_tolerance *tolerance);
