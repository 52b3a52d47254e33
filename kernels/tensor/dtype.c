#include "kernels/tensor/dtype.h"

#include <float.h>
#include <string.h>
#include <strings.h>

const kv_dtype_traits kv_dtypes[KV_DTYPE_END] = {
    [KV_NO_DTYPE] = {.name = "none", .aliases = ""},
    [KV_FLOAT64] = {"float64",
                    "fp64 f64 double",
                    8,
                    {kDLFloat, 64, 1},
                    true,
                    true,
                    53,
                    DBL_EPSILON,
                    DBL_TRUE_MIN,
                    DBL_MIN,
                    DBL_MAX,
                    0,
                    0},
    [KV_FLOAT32] = {"float32",
                    "fp32 f32 float single",
                    4,
                    {kDLFloat, 32, 1},
                    true,
                    true,
                    24,
                    FLT_EPSILON,
                    FLT_TRUE_MIN,
                    FLT_MIN,
                    FLT_MAX,
                    0,
                    0},
    [KV_FLOAT16] = {"float16",
                    "fp16 f16 half __half aclfloat16",
                    2,
                    {kDLFloat, 16, 1},
                    true,
                    true,
                    11,
                    0x1p-10,
                    0x1p-24,
                    0x1p-14,
                    65504,
                    0,
                    0},
    [KV_BFLOAT16] = {"bfloat16",
                     "bf16 __nv_bfloat16",
                     2,
                     {kDLBfloat, 16, 1},
                     true,
                     true,
                     8,
                     0x1p-7,
                     0x1p-133,
                     0x1p-126,
                     0x1.fep127,
                     0,
                     0},
    [KV_FLOAT8_E4M3FN] = {"float8_e4m3fn",
                          "float8_e4m3 fp8_e4m3 fp8_e4m3fn f8e4m3fn e4m3 e4m3fn",
                          1,
                          {KEVAL_DL_FLOAT8_E4M3FN, 8, 1},
                          true,
                          false,
                          4,
                          0x1p-3,
                          0x1p-9,
                          0x1p-6,
                          448,
                          0,
                          0},
    [KV_FLOAT8_E5M2] = {"float8_e5m2",
                        "fp8_e5m2 f8e5m2 e5m2",
                        1,
                        {KEVAL_DL_FLOAT8_E5M2, 8, 1},
                        true,
                        true,
                        3,
                        0x1p-2,
                        0x1p-16,
                        0x1p-14,
                        57344,
                        0,
                        0},
    [KV_INT64] = {"int64", "i64 s64 long", 8, {kDLInt, 64, 1}, .min = INT64_MIN, .max = INT64_MAX},
    [KV_INT32] = {"int32", "i32 s32 int", 4, {kDLInt, 32, 1}, .min = INT32_MIN, .max = INT32_MAX},
    [KV_INT16] = {"int16", "i16 s16 short", 2, {kDLInt, 16, 1}, .min = INT16_MIN, .max = INT16_MAX},
    [KV_INT8] = {"int8", "i8 s8", 1, {kDLInt, 8, 1}, .min = INT8_MIN, .max = INT8_MAX},
    [KV_UINT8] = {"uint8", "u8 uchar", 1, {kDLUInt, 8, 1}, .min = 0, .max = UINT8_MAX},
    [KV_BOOL] = {"bool", "boolean bool_ i1", 1, {KEVAL_DL_BOOL, 8, 1}, .min = 0, .max = 1},
};

static bool words_contain(const char *words, const char *word, size_t length) {
    while (*words) {
        size_t span = strcspn(words, " ");
        if (span == length && strncasecmp(words, word, length) == 0)
            return true;
        words += span + (words[span] == ' ');
    }
    return false;
}

bool kv_words_contain(const char *words, const char *word) {
    return words_contain(words, word, strlen(word));
}

static const char *skip_namespace(const char *name) {
    static const char *const prefixes[] = {"torch.", "numpy.", "np.",  "jnp.", "tl.",
                                           "tf.",    "std::",  "ge::", "DT_",  "ACL_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            name += strlen(prefixes[i]);
    return name;
}

kv_dtype kv_dtype_find(const char *name) {
    name = skip_namespace(name);
    size_t length = strlen(name);
    if (length > 2 && strcasecmp(name + length - 2, "_t") == 0)
        length -= 2;
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++)
        if (words_contain(kv_dtypes[dtype].name, name, length) ||
            words_contain(kv_dtypes[dtype].aliases, name, length))
            return dtype;
    return KV_NO_DTYPE;
}

kv_dtype kv_dtype_from_dlpack(DLDataType type) {
    for (kv_dtype dtype = KV_FLOAT64; dtype < KV_DTYPE_END; dtype++) {
        DLDataType known = kv_dtypes[dtype].dlpack;
        if (known.code == type.code && known.bits == type.bits && known.lanes == type.lanes)
            return dtype;
    }
    return KV_NO_DTYPE;
}
