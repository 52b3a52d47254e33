/* What the generator's files share. */
#pragma once

#include "daemon/ops/reference.h"

/* An axis with stride 0 has one distinct element. */
kv_layout kv_distinct_layout(const kv_tensor_spec *input);

/* Stands in for the executor's `run` where chunks may write the same element: the last must win. */
bool kv_run_in_order(kv_executor *executor, int64_t chunks, kv_chunk_function *function,
                     void *context);

/* Changes the generated elements that would make a result undefined. False if cancelled. */
bool kv_repair_undefined(const kv_operands *operands, kv_executor *executor);
