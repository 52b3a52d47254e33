/* The ops that a job can name. */
#pragma once

#include "daemon/ops/op.h"

/* The catalogue in order, without the custom op. NULL past the last. */
const kv_op *kv_op_at(size_t index);

/* Takes any letter case and the spellings that frameworks use; any "custom:NAME" gives the custom
 * op. NULL if unknown. */
const kv_op *kv_op_find(const char *name);

/* The heading that it stands under, such as "activation". */
const char *kv_op_family(const kv_op *op);

/* The backward pass of one of the catalogue's ops, which kv_op_find knows as NAME_backward; or
 * NULL. */
const kv_op *kv_op_backward(const kv_op *op);
