/* One output, beside what it should be. */
#pragma once

#include "daemon/ops/reference.h"

typedef struct {
    kv_operands operands;
    kv_view output;
    kv_limits limits;

    /* What the output held before the call, if that is known. */
    const void *poison;

    /* For a slab of a sweep: where it starts, and the size of the whole. Else 0. */
    int64_t base, whole;
} kv_comparison;

/* The op's, or one that reads the uploaded golden. */
const kv_reference *kv_reference_of(const kv_comparison *comparison);

void kv_reference_read(const kv_comparison *comparison, int64_t chunk, kv_reference_sink *sink);

/* A copy whose spec or tensors are about to change, so that nothing prepared holds for it. */
kv_comparison kv_comparison_variant(const kv_comparison *comparison);
