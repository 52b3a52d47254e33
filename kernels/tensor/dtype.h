/* Element types, as a table of traits. */
#pragma once

#include <keval/plugin.h>
#include <stdbool.h>
#include <stddef.h>

/* New ones go last: the hashes that pin the input generator depend on this order. */
typedef enum {
    KV_NO_DTYPE,
    KV_FLOAT64,
    KV_FLOAT32,
    KV_FLOAT16,
    KV_BFLOAT16,
    KV_FLOAT8_E4M3FN,
    KV_FLOAT8_E5M2,
    KV_INT64,
    KV_INT32,
    KV_INT16,
    KV_INT8,
    KV_UINT8,
    KV_BOOL,
    KV_UINT16,
    KV_UINT32,
    KV_UINT64,
    KV_DTYPE_END
} kv_dtype;

/* Sets of dtypes: bit N stands for dtype N. */
enum {
    KV_FLOATS = 1 << KV_FLOAT64 | 1 << KV_FLOAT32 | 1 << KV_FLOAT16 | 1 << KV_BFLOAT16,
    KV_FLOAT8S = 1 << KV_FLOAT8_E4M3FN | 1 << KV_FLOAT8_E5M2,
    KV_UNSIGNED = 1 << KV_UINT64 | 1 << KV_UINT32 | 1 << KV_UINT16 | 1 << KV_UINT8,
    KV_INTEGERS = 1 << KV_INT64 | 1 << KV_INT32 | 1 << KV_INT16 | 1 << KV_INT8 | KV_UNSIGNED,
    KV_BOOLS = 1 << KV_BOOL,
    KV_NUMBERS = KV_FLOATS | KV_INTEGERS
};

typedef struct {
    const char *name;
    const char *aliases; /* other spellings, separated by spaces */
    size_t size;
    DLDataType dlpack;
    bool is_float;

    /* Floats only. */
    bool has_infinity;
    int precision; /* significand bits, the hidden one included */
    double epsilon, min_subnormal, min_normal, max_finite;

    /* Integers and bool only. uint64's max saturates; kv_integer_top has all of it. */
    int64_t min, max;
} kv_dtype_traits;

extern const kv_dtype_traits kv_dtypes[KV_DTYPE_END];

/* Blocks hold integers widened to int64_t, which for uint64 means its bits. Wrapping arithmetic
 * needs no care, and these three serve the rest. */

/* Widened integers compare in their true order after an xor with this. */
static inline int64_t kv_integer_order(kv_dtype dtype) {
    return dtype == KV_UINT64 ? INT64_MIN : 0;
}

static inline long double kv_integer_value(kv_dtype dtype, int64_t widened) {
    return dtype == KV_UINT64 ? (long double)(uint64_t)widened : (long double)widened;
}

static inline uint64_t kv_integer_top(kv_dtype dtype) {
    return dtype == KV_UINT64 ? UINT64_MAX : (uint64_t)kv_dtypes[dtype].max;
}

static inline kv_dtype kv_unsigned_of_size(size_t size) {
    return size == 1 ? KV_UINT8 : size == 2 ? KV_UINT16 : size == 4 ? KV_UINT32 : KV_UINT64;
}

/* Takes any letter case and the spellings that frameworks use. KV_NO_DTYPE if unknown. */
kv_dtype kv_dtype_find(const char *name);

/* KV_NO_DTYPE if unknown. */
kv_dtype kv_dtype_from_dlpack(DLDataType type);

/* Whether `word` is in a space-separated list, in any letter case. */
bool kv_words_contain(const char *words, const char *word);
