/* A validated case with its tensors in memory. */
#pragma once

#include "daemon/judge/compare/compare.h"
#include "daemon/ops/catalogue/catalogue.h"
#include "daemon/ops/elementwise/elementwise.h"

typedef struct {
    kv_spec spec;
    kv_comparison comparison;
} test_case;

/* A vector of one class, not yet validated. */
kv_spec vector_spec(const kv_op *op, kv_dtype dtype, kv_input_class input_class, int64_t length);

/* The same for a row op, with every optional input. All take this shape, as far as the op allows.
 */
kv_spec row_spec(const char *op, kv_dtype dtype, kv_shape shape, uint64_t seed);

/* Takes over the spec, generates the inputs and gives a zeroed output. Aborts if it is invalid. */
void case_open(test_case *it, kv_spec spec);
void case_close(test_case *it);

kv_number case_input(const test_case *it, int k, int64_t index);
