#include "daemon/ops/rows/bound.h"

kv_arithmetic kv_arithmetic_of(const kv_spec *spec) {
    const kv_dtype_traits *stored = &kv_dtypes[spec->dtype];
    const kv_dtype_traits *accumulator = &kv_dtypes[kv_accumulator_of(spec->dtype)];
    bool flush = kv_tolerance_flushable(&spec->tolerance) >> spec->dtype & 1;
    bool tf32 = spec->tolerance.compute >= KV_COMPUTE_TF32 && spec->dtype == KV_FLOAT32 &&
                kv_rows_are_multiplied(spec);
    bool fast = spec->tolerance.compute == KV_COMPUTE_FAST && spec->dtype != KV_FLOAT64;

    /* Matrix units truncate their sums, and kernels for 16-bit types use rougher functions. */
    double roughness = tf32 || stored != accumulator ? 4 : 1;
    return (kv_arithmetic){.unit = roughness * accumulator->epsilon / 2,
                           .span = 2 / accumulator->epsilon,
                           .underflow =
                               flush ? accumulator->min_normal : accumulator->min_subnormal,
                           .flushed = flush ? stored->min_normal : 0,
                           .approximation = fast ? 4 * accumulator->epsilon : 0,
                           .tf32_factors = tf32};
}
