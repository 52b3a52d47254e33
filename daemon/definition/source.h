/* An op that a job defines for itself. */
#pragma once

#include "daemon/base/arena.h"
#include "daemon/base/memory.h"
#include "daemon/ops/op.h"

enum { KV_MAX_STEPS = 1000, KV_STEP_SIZE = 4096, KV_DEFINITION_BYTES = 1 << 17 };

/* All that it points to lives in its arena. */
typedef struct {
    kv_counted counted;
    kv_arena arena;
    kv_op op;
    kv_signature signature;
    kv_tensor_info inputs[KV_MAX_INPUTS], outputs[KV_MAX_OUTPUTS];
} kv_definition;

/* With no tensors, params or steps yet. Release it with kv_release. */
kv_definition *kv_definition_new(void);

/* Checks all that doesn't depend on a job's shapes, and fills in what follows from the rest. */
bool kv_definition_complete(kv_definition *definition, kv_error *error);
