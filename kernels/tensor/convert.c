#include "kernels/tensor/convert.h"

#include "kernels/tensor/halves.h"

#include <math.h>

/* Packed elements may live in storage of any declared type. */
typedef float __attribute__((may_alias)) any_float;
typedef int32_t __attribute__((may_alias)) any_int32;
typedef int16_t __attribute__((may_alias)) any_int16;
typedef uint16_t __attribute__((may_alias)) any_uint16;

/* A float format narrower than float32. */
typedef struct {
    int bits, fraction_bits, bias;
    uint32_t max_code; /* of the largest finite value; the next is infinity or NaN */
} small_format;

static const small_format float16 = {16, 10, 15, 0x7bff};
static const small_format bfloat16 = {16, 7, 127, 0x7f7f};
static const small_format e4m3fn = {8, 3, 7, 0x7e};
static const small_format e5m2 = {8, 2, 15, 0x7b};

KV_INLINE float decode_small(small_format format, uint32_t code) {
    uint32_t sign = code >> (format.bits - 1) << 31;
    uint32_t magnitude = code & ((1U << (format.bits - 1)) - 1);
    uint32_t aligned = magnitude << (23 - format.fraction_bits);
    float normal = kv_bits_float(aligned + ((uint32_t)(127 - format.bias) << 23));
    float subnormal =
        (float)(int32_t)magnitude * (float)kv_power_of_two(1 - format.bias - format.fraction_bits);
    uint32_t finite = kv_float_bits(magnitude >> format.fraction_bits ? normal : subnormal);
    return kv_bits_float(sign | (magnitude > format.max_code ? aligned | 0x7f800000U : finite));
}

/* Rounds to odd at 14 bits. A float holds that exactly, down to where every narrower format gives
 * 0, and rounding it again counts as one rounding. */
KV_INLINE float to_short_float(double value) {
    const uint64_t dropped = (UINT64_C(1) << 39) - 1, bits = kv_double_bits(value);
    return (float)kv_bits_double((bits | ((bits & dropped) + dropped)) & ~dropped);
}

/* A normal value is rounded as an integer. For a subnormal one, adding a power of two whose last
 * place is the format's spacing makes the hardware round, and leaves the code in the low bits. */
KV_INLINE uint32_t encode_small(small_format format, double value) {
    int shift = 23 - format.fraction_bits;
    uint32_t bits = kv_float_bits(to_short_float(value)), magnitude = bits & INT32_MAX;
    uint32_t rebias = (uint32_t)(127 - format.bias) << 23, overflow = format.max_code + 1;
    uint32_t code =
        (magnitude - rebias + ((1U << (shift - 1)) - 1) + (magnitude >> shift & 1)) >> shift;
    if (rebias) {
        float shifter = (float)kv_power_of_two(1 - format.bias + shift);
        uint32_t tiny = kv_float_bits(kv_bits_float(magnitude) + shifter) - kv_float_bits(shifter);
        code = (int32_t)magnitude < (int32_t)rebias + (1 << 23) ? tiny : code;
        code = code < overflow ? code : overflow;
    }
    uint32_t nan = overflow | (magnitude & 0x7fffff) >> shift;
    return ((int32_t)magnitude > 0x7f800000 ? nan : code) | bits >> 31 << (format.bits - 1);
}

enum { HALVES_AT_ONCE = 512 };

KV_INLINE void widen_float16(const any_uint16 *restrict halves, int64_t count,
                             double *restrict reals) {
    _Alignas(64) float floats[HALVES_AT_ONCE];
    int64_t done = 0;
    for (int64_t run;
         (run = kv_widen_halves(halves + done, kv_min(count - done, HALVES_AT_ONCE), floats));
         done += run)
        for (int64_t i = 0; i < run; i++)
            reals[done + i] = floats[i];
    for (; done < count; done++)
        reals[done] = decode_small(float16, halves[done]);
}

KV_INLINE void narrow_float16(const double *restrict reals, int64_t count,
                              any_uint16 *restrict halves) {
    _Alignas(64) float floats[HALVES_AT_ONCE];
    for (int64_t first = 0; first < count; first += HALVES_AT_ONCE) {
        int64_t run = kv_min(count - first, HALVES_AT_ONCE);
        for (int64_t i = 0; i < run; i++)
            floats[i] = to_short_float(reals[first + i]);
        for (int64_t i = kv_narrow_halves(floats, run, halves + first); i < run; i++)
            halves[first + i] = (uint16_t)encode_small(float16, floats[i]);
    }
}

KV_INLINE void widen_floats(kv_dtype dtype, const void *restrict packed, int64_t count,
                            double *restrict reals) {
    const any_uint16 *halves = packed;
    const uint8_t *bytes = packed;
    if (dtype == KV_FLOAT32)
        for (int64_t i = 0; i < count; i++)
            reals[i] = ((const any_float *)packed)[i];
    else if (dtype == KV_FLOAT16)
        widen_float16(halves, count, reals);
    else if (dtype == KV_BFLOAT16)
        for (int64_t i = 0; i < count; i++)
            reals[i] = kv_bits_float((uint32_t)halves[i] << 16);
    else
        for (int64_t i = 0; i < count; i++)
            reals[i] = decode_small(dtype == KV_FLOAT8_E5M2 ? e5m2 : e4m3fn, bytes[i]);
}

KV_INLINE int64_t integer_at(kv_dtype dtype, const void *packed, int64_t i) {
    switch (dtype) {
    case KV_INT64:
    case KV_UINT64:
        return ((const int64_t *)packed)[i];
    case KV_INT32:
        return ((const any_int32 *)packed)[i];
    case KV_UINT32:
        return (uint32_t)((const any_int32 *)packed)[i];
    case KV_UINT16:
        return ((const any_uint16 *)packed)[i];
    case KV_INT16:
        return ((const any_int16 *)packed)[i];
    case KV_INT8:
        return ((const int8_t *)packed)[i];
    default:
        return ((const uint8_t *)packed)[i];
    }
}

KV_HOT void kv_widen_reals(kv_dtype dtype, const void *restrict packed, int64_t count,
                           double *restrict reals) {
    if (dtype == KV_FLOAT64)
        memcpy(reals, packed, (size_t)count * sizeof *reals);
    else if (kv_dtypes[dtype].is_float)
        widen_floats(dtype, packed, count, reals);
    else if (dtype == KV_INT32)
        for (int64_t i = 0; i < count; i++)
            reals[i] = ((const any_int32 *)packed)[i];
    else if (dtype == KV_UINT64)
        for (int64_t i = 0; i < count; i++)
            reals[i] = (double)((const uint64_t *)packed)[i];
    else
        for (int64_t i = 0; i < count; i++)
            reals[i] = (double)integer_at(dtype, packed, i);
}

KV_HOT void kv_narrow_reals(kv_dtype dtype, const double *restrict reals, int64_t count,
                            void *restrict packed) {
    any_uint16 *halves = packed;
    uint8_t *bytes = packed;
    if (dtype == KV_FLOAT64)
        memcpy(packed, reals, (size_t)count * sizeof *reals);
    else if (dtype == KV_FLOAT32)
        for (int64_t i = 0; i < count; i++)
            ((any_float *)packed)[i] = (float)reals[i];
    else if (dtype == KV_FLOAT16)
        narrow_float16(reals, count, halves);
    else if (dtype == KV_BFLOAT16)
        for (int64_t i = 0; i < count; i++)
            halves[i] = (uint16_t)encode_small(bfloat16, reals[i]);
    else
        for (int64_t i = 0; i < count; i++)
            bytes[i] = (uint8_t)encode_small(dtype == KV_FLOAT8_E5M2 ? e5m2 : e4m3fn, reals[i]);
}

KV_HOT void kv_widen_integers(kv_dtype dtype, const void *restrict packed, int64_t count,
                              int64_t *restrict integers) {
    if (dtype == KV_INT32)
        for (int64_t i = 0; i < count; i++)
            integers[i] = ((const any_int32 *)packed)[i];
    else
        for (int64_t i = 0; i < count; i++)
            integers[i] = integer_at(dtype, packed, i);
}

KV_HOT void kv_narrow_integers(kv_dtype dtype, const int64_t *restrict integers, int64_t count,
                               void *restrict packed) {
    size_t size = kv_dtypes[dtype].size;
    if (size == 8)
        memcpy(packed, integers, (size_t)count * sizeof *integers);
    else if (size == 4)
        for (int64_t i = 0; i < count; i++)
            ((any_int32 *)packed)[i] = (int32_t)integers[i];
    else if (size == 2)
        for (int64_t i = 0; i < count; i++)
            ((any_int16 *)packed)[i] = (int16_t)integers[i];
    else
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)packed)[i] = dtype == KV_BOOL ? integers[i] != 0 : (uint8_t)integers[i];
}

double kv_round_to(kv_dtype dtype, double value) {
    switch (dtype) {
    case KV_FLOAT32:
        return (float)value;
    case KV_FLOAT16:
        return decode_small(float16, encode_small(float16, value));
    case KV_BFLOAT16:
        return decode_small(bfloat16, encode_small(bfloat16, value));
    case KV_FLOAT8_E4M3FN:
        return decode_small(e4m3fn, encode_small(e4m3fn, value));
    case KV_FLOAT8_E5M2:
        return decode_small(e5m2, encode_small(e5m2, value));
    default:
        return value;
    }
}

double kv_ulp(kv_dtype dtype, double value) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    double magnitude = fabs(value) < traits->max_finite ? fabs(value) : traits->max_finite;
    return kv_binade(magnitude > traits->min_normal ? magnitude : traits->min_normal) *
           traits->epsilon;
}

double kv_integer_to_odd(kv_dtype dtype, int64_t widened) {
    bool negative = widened < 0 && dtype != KV_UINT64;
    uint64_t magnitude = negative ? -(uint64_t)widened : (uint64_t)widened;
    if (magnitude >> 53)
        magnitude = (magnitude & ~(uint64_t)0x7ff) | (magnitude & 0x7ff ? 0x800 : 0);
    return negative ? -(double)magnitude : (double)magnitude;
}
