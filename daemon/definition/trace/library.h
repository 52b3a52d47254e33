/* The primitives by name, with their usages and formulas parsed. */
#pragma once

#include "daemon/base/text.h"
#include "daemon/definition/trace/primitives.h"

enum { KV_MAX_FORMULA_STEPS = 24 };

typedef struct {
    const kv_primitive *primitive;
    const kv_expression *usage;
    int step_count;
    kv_step steps[KV_MAX_FORMULA_STEPS]; /* the last has no names */
} kv_parsed_primitive;

/* NULL if unknown. */
const kv_parsed_primitive *kv_primitive_find(const char *name);

/* Offers each primitive's name, and each elementwise op's. */
void kv_suggest_functions(kv_suggestion *suggestion);
