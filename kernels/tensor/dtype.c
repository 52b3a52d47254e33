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
                    .is_float = true,
                    .has_infinity = true,
                    .precision = 53,
                    .epsilon = DBL_EPSILON,
                    .min_subnormal = DBL_TRUE_MIN,
                    .min_normal = DBL_MIN,
                    .max_finite = DBL_MAX},
    [KV_FLOAT32] = {"float32",
                    "fp32 f32 float single",
                    4,
                    {kDLFloat, 32, 1},
                    .is_float = true,
                    .has_infinity = true,
                    .precision = 24,
                    .epsilon = FLT_EPSILON,
                    .min_subnormal = FLT_TRUE_MIN,
                    .min_normal = FLT_MIN,
                    .max_finite = FLT_MAX},
    [KV_FLOAT16] = {"float16",
                    "fp16 f16 half __half aclfloat16",
                    2,
                    {kDLFloat, 16, 1},
                    .is_float = true,
                    .has_infinity = true,
                    .precision = 11,
                    .epsilon = 0x1p-10,
                    .min_subnormal = 0x1p-24,
                    .min_normal = 0x1p-14,
                    .max_finite = 65504},
    [KV_BFLOAT16] = {"bfloat16",
                     "bf16 __nv_bfloat16",
                     2,
                     {kDLBfloat, 16, 1},
                     .is_float = true,
                     .has_infinity = true,
                     .precision = 8,
                     .epsilon = 0x1p-7,
                     .min_subnormal = 0x1p-133,
                     .min_normal = 0x1p-126,
                     .max_finite = 0x1.fep127},
    [KV_FLOAT8_E4M3FN] = {"float8_e4m3fn",
                          "float8_e4m3 fp8_e4m3 fp8_e4m3fn f8e4m3fn e4m3 e4m3fn",
                          1,
                          {KEVAL_DL_FLOAT8_E4M3FN, 8, 1},
                          .is_float = true,
                          .has_infinity = false,
                          .precision = 4,
                          .epsilon = 0x1p-3,
                          .min_subnormal = 0x1p-9,
                          .min_normal = 0x1p-6,
                          .max_finite = 448},
    [KV_FLOAT8_E5M2] = {"float8_e5m2",
                        "fp8_e5m2 f8e5m2 e5m2",
                        1,
                        {KEVAL_DL_FLOAT8_E5M2, 8, 1},
                        .is_float = true,
                        .has_infinity = true,
                        .precision = 3,
                        .epsilon = 0x1p-2,
                        .min_subnormal = 0x1p-16,
                        .min_normal = 0x1p-14,
                        .max_finite = 57344},
    [KV_INT64] = {"int64", "i64 s64 long", 8, {kDLInt, 64, 1}, .min = INT64_MIN, .max = INT64_MAX},
    [KV_INT32] = {"int32", "i32 s32 int", 4, {kDLInt, 32, 1}, .min = INT32_MIN, .max = INT32_MAX},
    [KV_INT16] = {"int16", "i16 s16 short", 2, {kDLInt, 16, 1}, .min = INT16_MIN, .max = INT16_MAX},
    [KV_INT8] = {"int8", "i8 s8", 1, {kDLInt, 8, 1}, .min = INT8_MIN, .max = INT8_MAX},
    [KV_UINT8] = {"uint8", "u8 uchar", 1, {kDLUInt, 8, 1}, .min = 0, .max = UINT8_MAX},
    [KV_BOOL] = {"bool", "boolean bool_ i1", 1, {KEVAL_DL_BOOL, 8, 1}, .min = 0, .max = 1},
    [KV_UINT16] = {"uint16", "u16 ushort", 2, {kDLUInt, 16, 1}, .min = 0, .max = UINT16_MAX},
    [KV_UINT32] = {"uint32", "u32 uint", 4, {kDLUInt, 32, 1}, .min = 0, .max = UINT32_MAX},
    [KV_UINT64] = {"uint64", "u64 ulong", 8, {kDLUInt, 64, 1}, .min = 0, .max = INT64_MAX},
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
