/* The tuned kernels: the plugin ABI, in process, compiled once per instruction set. */
#pragma once

#include <keval/plugin.h>
#include <stddef.h>

typedef struct {
    const char *name; /* "scalar" (the baseline), "avx2", "avx512" or "neon" */

    /* How many independent parts the call's work has, each of a few milliseconds at most where
     * the op allows; 0 if the call is unsupported. It depends on the call alone. */
    int64_t (*count_parts)(const keval_call *call);

    /* Computes one part and returns a KEVAL_ code. Parts may run in any order and at once. */
    int (*run_part)(const keval_call *call, int64_t part);
} kv_builtin_isa;

/* The instruction sets that this processor runs, best first. NULL past the last. */
const kv_builtin_isa *kv_builtin_isa_at(size_t index);
