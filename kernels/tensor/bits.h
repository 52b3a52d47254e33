/* Bit-level access to floats, in forms that compilers vectorise. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Marks a hot loop's function: compiled again for AVX2 and AVX-512, and picked when the program
 * loads. ThreadSanitizer isn't ready that early. */
#if !defined(__x86_64__) || defined(__clang__) || defined(__SANITIZE_THREAD__)
#define KV_HOT
#elif defined(KV_WITH_AVX512)
#define KV_HOT __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define KV_HOT __attribute__((target_clones("arch=x86-64-v3", "default")))
#endif

/* For the helpers of a KV_HOT function, which share its instruction set only when inlined. */
#define KV_INLINE static inline __attribute__((always_inline))

KV_INLINE uint64_t kv_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KV_INLINE double kv_bits_double(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KV_INLINE uint32_t kv_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KV_INLINE float kv_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* For an exponent that a normal double has. */
KV_INLINE double kv_power_of_two(int64_t exponent) {
    return kv_bits_double((uint64_t)(exponent + 1023) << 52);
}

/* Of a positive normal double. */
KV_INLINE int kv_exponent_of(double value) {
    return (int)(kv_double_bits(value) >> 52) - 1023;
}

/* The largest power of two at or below |value|: 0 for subnormals, infinity for non-finite values.
 */
KV_INLINE double kv_binade(double value) {
    return kv_bits_double(kv_double_bits(value) & 0x7ff0000000000000U);
}

KV_INLINE int64_t kv_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

KV_INLINE int64_t kv_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* fmax without its care for NaN, which keeps it from being inlined. */
KV_INLINE double kv_larger(double a, double b) {
    return a > b ? a : b;
}

KV_INLINE int64_t kv_divide_up(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}
