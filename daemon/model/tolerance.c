#include "daemon/model/tolerance.h"

const char *const kv_rule_names[KV_RULE_END] = {"",         "default", "exact", "torch",
                                                "flaggems", "opencl",  "cann",  "pto"};

const char *const kv_compute_names[KV_COMPUTE_END] = {"", "tf32", "fast"};

const char *const kv_check_names[KV_CHECK_END] = {
    "completed", "values", "support",       "ks",        "tails", "independence",
    "seeding",   "bounds", "inputs_intact", "repeatable"};

kv_optional kv_given(double value) {
    return (kv_optional){true, value};
}

unsigned kv_tolerance_flushable(const kv_tolerance *tolerance) {
    if (tolerance->flush_subnormals)
        return ~0U;
    /* float16's subnormals are normal in the float32 that a GPU computes in. */
    return (tolerance->base == KV_RULE_OPENCL ? 1U << KV_FLOAT32 | 1U << KV_FLOAT16 : 0) |
           (tolerance->compute == KV_COMPUTE_FAST ? 1U << KV_FLOAT32 | 1U << KV_BFLOAT16 : 0);
}
