/* An op's backward pass, as an op like the others. It takes the op's required inputs, the gradients
 * of its required outputs, and then its optional inputs; and gives its inputs' gradients. */
#pragma once

#include "daemon/base/arena.h"
#include "daemon/ops/op.h"

#define KV_BACKWARD_SUFFIX "_backward"
#define KV_GRADIENT_PREFIX "grad_"

bool kv_has_gradient(const kv_tensor_info *tensor);

/* It lives in the arena. NULL if the op has no gradient, or too many. */
const kv_op *kv_backward_new(kv_arena *arena, const kv_op *forward, kv_error *error);

/* Whether the op is a backward pass, and its input k the gradient of an output. */
bool kv_is_incoming_gradient(const kv_op *op, int k);

/* How many gradients it gives when a job has that many of its inputs. */
int kv_backward_outputs(const kv_op *backward, int inputs);
