#include "daemon/judge/inputs/uniform.h"

#include "daemon/judge/inputs/random.h"
#include "kernels/tensor/convert.h"

KV_INLINE double blend(double low, double high, double unit) {
    return low * (1 - unit) + high * unit;
}

/* Rounding can take a blend just outside its range. */
KV_INLINE double within(double low, double high, double unit) {
    double value = blend(low, high, unit);
    value = value < low ? low : value;
    return value > high ? high : value;
}

/* kv_random_unit of a word's top half. */
KV_INLINE double unit_of(uint32_t half) {
    return kv_bits_double(kv_double_bits(0x1p20) | half) - 0x1p20;
}

KV_HOT void kv_uniform_draw(const kv_number *range, int64_t count, const uint64_t *restrict words,
                            double *restrict reals) {
    double low = range[0].real, high = range[1].real;
    for (int64_t i = 0; i < count; i++)
        reals[i] = within(low, high, kv_random_unit(words[i]));
}

/* Where the dtype holds both ends, narrowing brings such a blend back by itself. */
KV_INLINE void draw_reals(kv_dtype dtype, const kv_number *range, int64_t count,
                          const uint32_t *restrict halves, void *restrict packed) {
    double low = range[0].real, high = range[1].real;
    _Alignas(64) double reals[KV_BLOCK];
    bool holds_ends = kv_round_to(dtype, low) == low && kv_round_to(dtype, high) == high;
    if (holds_ends && dtype == KV_FLOAT32) {
        for (int64_t i = 0; i < count; i++)
            ((float *)packed)[i] = (float)blend(low, high, unit_of(halves[i]));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        reals[i] = holds_ends ? blend(low, high, unit_of(halves[i]))
                              : within(low, high, unit_of(halves[i]));
    kv_narrow_reals(dtype, reals, count, packed);
}

/* kv_random_between, in forms that vectorise. A span of 0 stands for all 2^32 values. */
KV_INLINE void draw_integers(kv_dtype dtype, const kv_number *range, int64_t count,
                             const uint32_t *restrict halves, void *restrict packed) {
    size_t size = kv_dtypes[dtype].size;
    uint32_t low = (uint32_t)range[0].integer, span = (uint32_t)range[1].integer - low + 1;
    for (int64_t i = 0; i < count; i++) {
        uint32_t value = low + (span ? (uint32_t)((uint64_t)halves[i] * span >> 32) : halves[i]);
        if (size == 4)
            ((uint32_t *)packed)[i] = value;
        else if (size == 2)
            ((uint16_t *)packed)[i] = (uint16_t)value;
        else
            ((uint8_t *)packed)[i] = (uint8_t)value;
    }
}

KV_HOT void kv_uniform_draw_narrow(kv_dtype dtype, const kv_number *range, int64_t count,
                                   const uint32_t *restrict halves, void *restrict packed) {
    if (kv_dtypes[dtype].is_float)
        draw_reals(dtype, range, count, halves, packed);
    else
        draw_integers(dtype, range, count, halves, packed);
}
