/* Element types, as a table of traits. */
#pragma once

#include <keval/plugin.h>
#include <stdbool.h>
#include <stddef.h>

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
    KV_DTYPE_END
} kv_dtype;

/* Sets of dtypes: bit N stands for dtype N. */
enum {
    KV_FLOATS = 1 << KV_FLOAT64 | 1 << KV_FLOAT32 | 1 << KV_FLOAT16 | 1 << KV_BFLOAT16,
    KV_FLOAT8S = 1 << KV_FLOAT8_E4M3FN | 1 << KV_FLOAT8_E5M2,
    KV_INTEGERS = 1 << KV_INT64 | 1 << KV_INT32 | 1 << KV_INT16 | 1 << KV_INT8 | 1 << KV_UINT8,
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

    /* Integers and bool only. */
    int64_t min, max;
} kv_dtype_traits;

extern const kv_dtype_traits kv_dtypes[KV_DTYPE_END];

/* Takes any letter case and the spellings that frameworks use. KV_NO_DTYPE if unknown. */
kv_dtype kv_dtype_find(const char *name);

/* KV_NO_DTYPE if unknown. */
kv_dtype kv_dtype_from_dlpack(DLDataType type);

/* Whether `word` is in a space-separated list, in any letter case. */
bool kv_words_contain(const char *words, const char *word);
