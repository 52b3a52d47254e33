/* The slips that a kernel's author is likely to make, as single changes to the steps. */
#pragma once

#include "daemon/definition/trace/trace.h"

typedef struct {
    kv_change *changes; /* release with free */
    int count;
} kv_changes;

/* Scales come last, with an amount of 1. Some changes won't trace. */
kv_changes kv_list_changes(const kv_op *op);

/* Appends what a change does, in the steps' own words. */
void kv_describe_change(const kv_op *op, const kv_change *change, char *text, size_t size);
