/* The classes of input of a defined op, which follow from what its definition declares. Every value
 * here is part of the released generators. */
#pragma once

#include "daemon/ops/op.h"

typedef struct {
    const kv_spec *spec;
    int k;
    kv_domain domain;
    bool has_range;
    double low, high; /* both included */
    double mean, deviation;
    int64_t row_length, rows;
} kv_declared_source;

/* `shape` has the input's distinct elements. */
kv_declared_source kv_declared_source_of(const kv_spec *spec, int k, const kv_shape *shape);

/* From a random word each. An input that isn't a float gets `integers`. */
void kv_declared_draw(const kv_declared_source *source, int64_t first, int64_t count,
                      const uint64_t *words, double *reals, int64_t *integers);
