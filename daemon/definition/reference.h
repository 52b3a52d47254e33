/* The reference of an op that has steps. */
#pragma once

#include "daemon/definition/evaluate/evaluate.h"
#include "daemon/definition/trace/trace.h"

/* What a diagnosis asks of the reference in place of the definition as it stands. */
struct kv_variation {
    const kv_change *change; /* or NULL */
    kv_dtype accumulator;    /* or none */
};

/* Any op's: its steps', or else its own. */
const kv_reference *kv_reference_for(const kv_op *op, int output);

/* The wanted output, once that reference is prepared. */
const kv_derived *kv_derived_output(const kv_operands *operands);
