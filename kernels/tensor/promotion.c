#include "kernels/tensor/promotion.h"

typedef enum { BOOLEAN, INTEGRAL, FLOATING } kind;

static kind kind_of(kv_dtype dtype) {
    if (kv_dtypes[dtype].is_float)
        return FLOATING;
    return dtype == KV_BOOL ? BOOLEAN : INTEGRAL;
}

static bool is_wide_unsigned(kv_dtype dtype) {
    return kv_dtypes[dtype].dlpack.code == kDLUInt && kv_dtypes[dtype].size > 1;
}

static bool is_refused(kv_dtype a, kv_dtype b) {
    if ((1U << a | 1U << b) & (KV_FLOAT8S | 1U << KV_NO_DTYPE))
        return true;
    bool has_float = kind_of(a) == FLOATING || kind_of(b) == FLOATING;
    return !has_float && (is_wide_unsigned(a) || is_wide_unsigned(b));
}

kv_dtype kv_dtype_promote(kv_dtype a, kv_dtype b) {
    if (a == b)
        return a;
    if (is_refused(a, b))
        return KV_NO_DTYPE;
    if (kind_of(a) != kind_of(b))
        return kind_of(a) > kind_of(b) ? a : b;
    if (kv_dtypes[a].size != kv_dtypes[b].size)
        return kv_dtypes[a].size > kv_dtypes[b].size ? a : b;
    /* Neither holds the other: float16 and bfloat16, or int8 and uint8. */
    return kind_of(a) == FLOATING ? KV_FLOAT32 : KV_INT16;
}

kv_dtype kv_dtype_promote_operands(kv_dtype a, int rank_a, kv_dtype b, int rank_b) {
    if ((rank_a == 0) == (rank_b == 0) || a == KV_NO_DTYPE || b == KV_NO_DTYPE)
        return kv_dtype_promote(a, b);
    kv_dtype with_axes = rank_a ? a : b, scalar = rank_a ? b : a;
    return kind_of(scalar) > kind_of(with_axes) ? kv_dtype_promote(a, b) : with_axes;
}
