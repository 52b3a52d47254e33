#include "daemon/judge/inputs/wide.h"

#include "daemon/judge/inputs/random.h"

#include <float.h>

enum { MODERATE_EXPONENT = 24 };

/* Half of the values have any exponent, and half a moderate one, which float64's range would
 * otherwise almost never give. */
KV_INLINE double wide_real(const kv_dtype_traits *traits, uint64_t word) {
    int64_t top = kv_exponent_of(traits->max_finite);
    int64_t bottom = kv_exponent_of(traits->min_normal) + 1 - traits->precision;
    int64_t exponent = kv_random_between_near(
        word * 0x9e3779b97f4a7c15U, word & 2 ? kv_max(bottom, -MODERATE_EXPONENT) : bottom,
        word & 2 ? kv_min(top, MODERATE_EXPONENT) : top);
    int64_t lift = exponent < DBL_MIN_EXP - 1 ? 64 : 0; /* a subnormal comes from a product */
    double value = kv_bits_double(kv_double_bits(kv_power_of_two(exponent + lift)) | word >> 12) *
                   kv_power_of_two(-lift);
    return kv_bits_double(kv_double_bits(value < traits->max_finite ? value : traits->max_finite) |
                          word << 63);
}

/* Every length in bits is as likely. */
KV_INLINE int64_t wide_integer(const kv_dtype_traits *traits, uint64_t word) {
    int64_t is_signed = traits->min < 0, bits = 8 * (int64_t)traits->size - is_signed;
    int64_t length = kv_random_between_near(word * 0x9e3779b97f4a7c15U, 1, bits);
    return (int64_t)(word >> (64 - length)) ^ -((int64_t)word & is_signed);
}

double kv_wide_real(kv_dtype dtype, uint64_t word) {
    return wide_real(&kv_dtypes[dtype], word);
}

int64_t kv_wide_integer(kv_dtype dtype, uint64_t word) {
    return wide_integer(&kv_dtypes[dtype], word);
}

KV_HOT void kv_wide_draw(kv_dtype dtype, int64_t count, const uint8_t *restrict classes,
                         const uint64_t *restrict words, double *restrict reals,
                         int64_t *restrict integers) {
    const kv_dtype_traits traits = kv_dtypes[dtype];
    for (int64_t i = 0; traits.is_float && i < count; i++) {
        double wide = wide_real(&traits, words[i]);
        reals[i] = classes[i] == KV_CLASS_WIDE ? wide : reals[i];
    }
    for (int64_t i = 0; !traits.is_float && i < count; i++) {
        int64_t wide = wide_integer(&traits, words[i]);
        integers[i] = classes[i] == KV_CLASS_WIDE ? wide : integers[i];
    }
}

/* The narrow forms give the same spread as those above, but build an element's bits directly. */

/* One of `count` choices, by bits that are mixed from all of the half word's. */
KV_INLINE int32_t choose(uint32_t half, int32_t count) {
    return (int32_t)((half * 0x9e3779b9U >> 16) * (uint32_t)count >> 16);
}

/* Exponents are biased here, and those below 1 are subnormal. */
typedef struct {
    int32_t fraction_bits, sign_bit;
    int32_t bottom, top, moderate_bottom, moderate_top;
    uint32_t largest;
} float_format;

KV_INLINE float_format format_of(kv_dtype dtype) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    int32_t fraction_bits = traits->precision - 1, bias = 1 - kv_exponent_of(traits->min_normal);
    int32_t bottom = 1 - fraction_bits, top = kv_exponent_of(traits->max_finite) + bias;
    uint32_t largest = (uint32_t)top << fraction_bits |
                       (uint32_t)(kv_double_bits(traits->max_finite) << 12 >> (64 - fraction_bits));
    return (float_format){fraction_bits,
                          8 * (int32_t)traits->size - 1,
                          bottom,
                          top,
                          (int32_t)kv_max(bottom, bias - MODERATE_EXPONENT),
                          (int32_t)kv_min(top, bias + MODERATE_EXPONENT),
                          largest};
}

KV_INLINE uint32_t wide_float_bits(float_format format, uint32_t half) {
    uint32_t significand = (half >> 1 | 1U << 31) >> (31 - format.fraction_bits);
    int32_t low = half & 2 ? format.moderate_bottom : format.bottom,
            high = half & 2 ? format.moderate_top : format.top;
    int32_t above_least = low + choose(half, high - low + 1) - 1;
    int32_t raise = above_least > 0 ? above_least : 0;
    uint32_t size =
        (significand >> (raise - above_least)) + ((uint32_t)raise << format.fraction_bits);
    return (size < format.largest ? size : format.largest) | (half & 1) << format.sign_bit;
}

KV_INLINE uint32_t wide_integer_bits(const kv_dtype_traits *traits, uint32_t half) {
    int32_t is_signed = traits->min < 0, bits = 8 * (int32_t)traits->size - is_signed;
    return half >> (31 - choose(half, bits)) ^ -(half & (uint32_t)is_signed);
}

KV_INLINE void store_if_wide(const uint8_t *restrict classes, const uint32_t *restrict drawn,
                             int64_t count, size_t size, void *restrict packed) {
    uint32_t *fours = packed;
    uint16_t *twos = packed;
    uint8_t *ones = packed;
    for (int64_t i = 0; i < count; i++) {
        uint32_t mask = -(uint32_t)(classes[i] == KV_CLASS_WIDE), wide = drawn[i] & mask;
        if (size == 4)
            fours[i] = (fours[i] & ~mask) | wide;
        else if (size == 2)
            twos[i] = (uint16_t)((twos[i] & ~mask) | wide);
        else
            ones[i] = (uint8_t)((ones[i] & ~mask) | wide);
    }
}

KV_HOT void kv_wide_draw_narrow(kv_dtype dtype, int64_t count, const uint8_t *restrict classes,
                                const uint32_t *restrict halves, void *restrict packed) {
    enum { GROUP = 64 };
    const kv_dtype_traits traits = kv_dtypes[dtype];
    const float_format format = traits.is_float ? format_of(dtype) : (float_format){0};
    for (int64_t first = 0; first < count; first += GROUP) {
        _Alignas(64) uint32_t drawn[GROUP];
        int64_t length = kv_min(count - first, GROUP);
        if (!memchr(classes + first, KV_CLASS_WIDE, (size_t)length))
            continue;
        for (int64_t i = 0; i < length; i++)
            drawn[i] = traits.is_float ? wide_float_bits(format, halves[first + i])
                                       : wide_integer_bits(&traits, halves[first + i]);
        store_if_wide(classes + first, drawn, length, traits.size,
                      (char *)packed + (size_t)first * traits.size);
    }
}
