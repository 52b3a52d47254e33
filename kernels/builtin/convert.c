/* Widens the narrow dtypes to their lanes and narrows them back, to nearest even. Compiled per
 * instruction set, as loops that the compiler vectorises. */
#define KV_LANE_BITS 32
#include "kernels/builtin/isa/vector.h"
#include "kernels/builtin/kernel.h"

/* A float with a narrower exponent than float32's. Codes are those of positive values. */
typedef struct {
    int bits, fraction_bits, bias;
    int32_t overflow; /* infinity, or NaN where there is none */
    int32_t nan;
} small_float;

static const small_float float16 = {16, 10, 15, 0x7c00, 0x7e00};
static const small_float e4m3fn = {8, 3, 7, 0x7f, 0x7f};
static const small_float e5m2 = {8, 2, 15, 0x7c, 0x7e};

enum { INFINITY_BITS = 0x7f800000, QUIET_BIT = 0x400000 };

KV_INLINE float two_to_the(int exponent) {
    return kv_bits_float((uint32_t)(EXPONENT_BIAS + exponent) << FRACTION_BITS);
}

KV_INLINE float decode(small_float format, uint32_t code) {
    int32_t size = (int32_t)code & ((1 << (format.bits - 1)) - 1);
    uint32_t aligned = (uint32_t)size << (FRACTION_BITS - format.fraction_bits);
    uint32_t finite =
        kv_float_bits(kv_bits_float(aligned) * two_to_the(EXPONENT_BIAS - format.bias));
    uint32_t sign = code >> (format.bits - 1) << 31;
    return kv_bits_float(sign | (size >= format.overflow ? aligned | INFINITY_BITS : finite));
}

KV_INLINE uint32_t shift_to_nearest_even(uint32_t bits, int shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

/* Adding `grid`, whose spacing is the format's smallest value, rounds a subnormal. */
KV_INLINE uint32_t encode(small_float format, float value) {
    float size = fabsf(value);
    float grid = two_to_the(FRACTION_BITS + 1 - format.bias - format.fraction_bits);
    int32_t subnormal = (int32_t)(kv_float_bits(size + grid) - kv_float_bits(grid));
    int32_t normal =
        (int32_t)shift_to_nearest_even(kv_float_bits(size), FRACTION_BITS - format.fraction_bits) -
        ((EXPONENT_BIAS - format.bias) << format.fraction_bits);
    int32_t code = size < two_to_the(1 - format.bias) ? subnormal : normal;
    code = code < format.overflow ? code : format.overflow;
    code = isnan(value) ? format.nan : code;
    return (uint32_t)code | kv_float_bits(value) >> 31 << (format.bits - 1);
}

static void widen_float16(const void *restrict from, int64_t count, void *restrict to) {
    int64_t i = 0;
#ifdef HAS_HALVES
    for (; i + LANES <= count; i += LANES) {
        fetch_ahead((const uint16_t *)from + i);
        store((float *)to + i, load_halves((const uint16_t *)from + i));
    }
#endif
    for (; i < count; i++)
        ((float *)to)[i] = decode(float16, ((const uint16_t *)from)[i]);
}

static void narrow_float16(const void *restrict from, int64_t count, void *restrict to) {
    int64_t i = 0;
#ifdef HAS_HALVES
    for (; i + LANES <= count; i += LANES) {
        fetch_ahead((uint16_t *)to + i);
        store_halves((uint16_t *)to + i, load((const float *)from + i));
    }
#endif
    for (; i < count; i++)
        ((uint16_t *)to)[i] = (uint16_t)encode(float16, ((const float *)from)[i]);
}

KV_INLINE void decode_bfloat16s(const uint16_t *restrict from, int64_t count, float *restrict to) {
    fetch_ahead(from);
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = kv_bits_float((uint32_t)from[i] << 16);
}

KV_INLINE void encode_bfloat16s(const float *restrict from, int64_t count, uint16_t *restrict to) {
    fetch_ahead(to);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = isnan(from[i]) ? INFINITY_BITS | QUIET_BIT : kv_float_bits(from[i]);
        to[i] = (uint16_t)shift_to_nearest_even(bits, 16);
    }
}

enum { LINE_OF_HALVES = CACHE_LINE / sizeof(uint16_t) };

static void widen_bfloat16(const void *restrict from, int64_t count, void *restrict to) {
    int64_t i = 0;
    for (; i + LINE_OF_HALVES <= count; i += LINE_OF_HALVES)
        decode_bfloat16s((const uint16_t *)from + i, LINE_OF_HALVES, (float *)to + i);
    decode_bfloat16s((const uint16_t *)from + i, count - i, (float *)to + i);
}

static void narrow_bfloat16(const void *restrict from, int64_t count, void *restrict to) {
    int64_t i = 0;
    for (; i + LINE_OF_HALVES <= count; i += LINE_OF_HALVES)
        encode_bfloat16s((const float *)from + i, LINE_OF_HALVES, (uint16_t *)to + i);
    encode_bfloat16s((const float *)from + i, count - i, (uint16_t *)to + i);
}

static void widen_e4m3fn(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((float *)to)[i] = decode(e4m3fn, ((const uint8_t *)from)[i]);
}

static void narrow_e4m3fn(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)to)[i] = (uint8_t)encode(e4m3fn, ((const float *)from)[i]);
}

static void widen_e5m2(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((float *)to)[i] = decode(e5m2, ((const uint8_t *)from)[i]);
}

static void narrow_e5m2(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)to)[i] = (uint8_t)encode(e5m2, ((const float *)from)[i]);
}

static void widen_int16(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((int32_t *)to)[i] = ((const int16_t *)from)[i];
}

static void narrow_int16(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((uint16_t *)to)[i] = (uint16_t)((const int32_t *)from)[i];
}

static void widen_uint16(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((int32_t *)to)[i] = ((const uint16_t *)from)[i];
}

static void widen_uint32(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((int64_t *)to)[i] = ((const uint32_t *)from)[i];
}

static void narrow_uint32(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((uint32_t *)to)[i] = (uint32_t)((const int64_t *)from)[i];
}

static void widen_int8(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((int32_t *)to)[i] = (int32_t)((const int8_t *)from)[i];
}

static void widen_byte(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((int32_t *)to)[i] = ((const uint8_t *)from)[i];
}

static void narrow_byte(const void *restrict from, int64_t count, void *restrict to) {
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)to)[i] = (uint8_t)((const int32_t *)from)[i];
}

const kv_converter ISA_SYMBOL(kv_converters_)[KV_DTYPE_END] = {
    [KV_FLOAT16] = {widen_float16, narrow_float16},
    [KV_BFLOAT16] = {widen_bfloat16, narrow_bfloat16},
    [KV_FLOAT8_E4M3FN] = {widen_e4m3fn, narrow_e4m3fn},
    [KV_FLOAT8_E5M2] = {widen_e5m2, narrow_e5m2},
    [KV_INT16] = {widen_int16, narrow_int16},
    [KV_INT8] = {widen_int8, narrow_byte},
    [KV_UINT8] = {widen_byte, narrow_byte},
    [KV_BOOL] = {widen_byte, narrow_byte},
    [KV_UINT16] = {widen_uint16, narrow_int16},
    [KV_UINT32] = {widen_uint32, narrow_uint32},
};
