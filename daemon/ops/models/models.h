/* The catalogue's ops of whole models. Each is a signature and a few steps, which round as sound
 * kernels do. */
#pragma once

#include "daemon/ops/op.h"

extern const kv_op kv_attention_ops[], kv_layer_ops[], kv_training_ops[], kv_convolution_ops[],
    kv_pool_ops[];

#define KV_STEP_LIST(...)                                                                          \
    (const char *const[]) {                                                                        \
        __VA_ARGS__, NULL                                                                          \
    }

/* Refuses a param that is below `least`, above `most` or infinite. */
bool kv_param_is_within(const char *name, kv_number value, double least, double most,
                        kv_error *error);
