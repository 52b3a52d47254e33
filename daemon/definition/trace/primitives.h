/* The functions that a step may call, besides the catalogue's elementwise ops. */
#pragma once

#include "daemon/definition/trace/builders.h"

typedef struct {
    const char *usage; /* its name and params, as a call: "sum(x, axis=None)" */
    const char *aliases;

    /* One of these two. A formula is steps separated by ";", the last of which is its result. It
     * computes in float32, and rounds once at the end. */
    const char *formula;
    kv_builder *build;

    int variant;      /* for `build` */
    bool gathers;     /* its last param takes all further arguments, as a list */
    bool keeps_dtype; /* a formula's result has its first operand's dtype, not their promotion */
    bool stands_for_first; /* of its results */
} kv_primitive;

/* Ends with a NULL usage. */
extern const kv_primitive kv_primitives[];
