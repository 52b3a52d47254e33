#include "daemon/judge/inputs/classes.h"

#include "daemon/judge/random.h"

#include <math.h>

/* `mixed` comes in segments, so that whole vectors hold one class as well as several. */
enum { SEGMENT = 64, MODERATE_EXPONENT = 24 };

static kv_input_class segment_class(int64_t elements, int64_t segment) {
    static const kv_input_class cycle[] = {KV_CLASS_MIXED, KV_CLASS_TYPICAL, KV_CLASS_WIDE,
                                           KV_CLASS_TYPICAL};
    if (elements < 3)
        return KV_CLASS_TYPICAL;
    return (segment + 2) * SEGMENT > elements ? KV_CLASS_MIXED : cycle[segment % 4];
}

void kv_mixed_classes(int64_t elements, int64_t first, int64_t count, uint8_t *classes) {
    static const uint8_t from_the_end[] = {KV_CLASS_SPECIAL, KV_CLASS_TYPICAL, KV_CLASS_WIDE};
    for (int64_t done = 0, run; done < count; done += run) {
        int64_t index = first + done;
        kv_input_class whole = segment_class(elements, index / SEGMENT);
        run = kv_min(count - done, SEGMENT - index % SEGMENT);
        if (whole != KV_CLASS_MIXED)
            memset(classes + done, (int)whole, (size_t)run);
        else
            for (int64_t i = 0; i < run; i++)
                classes[done + i] = from_the_end[(elements - 1 - index - i) % 3];
    }
}

static kv_range typical_range(const kv_spec *spec, int k, kv_dtype dtype) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    const kv_elementwise *op = spec->op->elementwise;
    kv_range range = traits->is_float ? op->typical[k] : op->typical_integer[k];
    if (range.low == range.high)
        range = traits->is_float ? (kv_range){-10, 10} : (kv_range){-100, 100};
    if (!traits->is_float)
        range =
            (kv_range){fmax(range.low, (double)traits->min), fmin(range.high, (double)traits->max)};
    return range;
}

kv_number kv_draw_scalar(const kv_spec *spec) {
    kv_range range = typical_range(spec, 1, spec->dtype);
    uint64_t word = kv_random_word(spec->seed, KV_STREAM_SCALAR, 0);
    if (!kv_dtypes[spec->dtype].is_float)
        return kv_number_integer(kv_random_between(word, (int64_t)range.low, (int64_t)range.high));
    double value = range.low + (range.high - range.low) * kv_random_unit(word);
    return kv_number_round(kv_number_real(value), spec->dtype);
}

/* Half of the values have any exponent, and half a moderate one, which float64's range would
 * otherwise almost never give. */
KV_INLINE double wide_real(const kv_dtype_traits *traits, uint64_t word) {
    int64_t top = (int64_t)(kv_double_bits(traits->max_finite) >> 52) - 1023;
    int64_t bottom = (int64_t)(kv_double_bits(traits->min_normal) >> 52) - 1022 - traits->precision;
    int64_t moderate =
        (int64_t)(word >> 1 & 1); /* a factor, as a branch would miss half the time */
    top -= moderate * kv_max(top - MODERATE_EXPONENT, 0);
    bottom += moderate * kv_max(-MODERATE_EXPONENT - bottom, 0);
    int64_t exponent = kv_random_between(word * 0x9e3779b97f4a7c15U, bottom, top),
            half = exponent / 2;
    double value = (1 + kv_random_unit(word)) * kv_bits_double((uint64_t)(half + 1023) << 52) *
                   kv_bits_double((uint64_t)(exponent - half + 1023) << 52);
    return kv_bits_double(kv_double_bits(value < traits->max_finite ? value : traits->max_finite) |
                          word << 63);
}

/* Every length in bits is as likely. */
KV_INLINE int64_t wide_integer(const kv_dtype_traits *traits, uint64_t word) {
    int bits = 64 - __builtin_clzll((uint64_t)traits->max);
    int length = (int)kv_random_between(word * 0x9e3779b97f4a7c15U, 1, bits);
    int64_t magnitude = (int64_t)(word >> (64 - length));
    return traits->min < 0 && (word & 1) ? ~magnitude : magnitude;
}

kv_number kv_wide_draw(kv_dtype dtype, uint64_t word) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    return traits->is_float ? kv_number_real(wide_real(traits, word))
                            : kv_number_integer(wide_integer(traits, word));
}

void kv_class_source_init(kv_class_source *source, const kv_spec *spec, int k, int64_t elements) {
    source->spec = spec;
    source->k = k;
    source->elements = elements;
    source->rotation = kv_random_word(spec->seed, KV_STREAM_SCALAR, 1) >> 32;
    kv_specials_list(spec, spec->inputs[k].dtype, &source->specials);
}

KV_HOT static void draw_typical(const kv_class_source *source, int64_t count,
                                const uint64_t *restrict words, double *restrict reals,
                                int64_t *restrict integers) {
    kv_dtype dtype = source->spec->inputs[source->k].dtype;
    kv_range range = typical_range(source->spec, source->k, dtype);
    if (kv_dtypes[dtype].is_float)
        for (int64_t i = 0; i < count; i++)
            reals[i] = range.low + (range.high - range.low) * kv_random_unit(words[i]);
    else
        for (int64_t i = 0; i < count; i++)
            integers[i] = kv_random_between(words[i], (int64_t)range.low, (int64_t)range.high);
}

void kv_class_draw(const kv_class_source *source, int64_t first, int64_t count,
                   const uint64_t *words, double *reals, int64_t *integers) {
    const kv_tensor_spec *input = &source->spec->inputs[source->k];
    bool mixed = input->input_class == KV_CLASS_MIXED;
    draw_typical(source, count, words, reals, integers);
    if (input->input_class == KV_CLASS_TYPICAL || input->dtype == KV_BOOL)
        return;
    uint8_t classes[KV_BLOCK];
    if (mixed)
        kv_mixed_classes(source->elements, first, count, classes);
    else
        memset(classes, (int)input->input_class, (size_t)count);
    const kv_dtype_traits traits = kv_dtypes[input->dtype];
    for (int64_t i = 0; i < count; i++) {
        if (classes[i] == KV_CLASS_SPECIAL) {
            kv_number value =
                kv_special_draw(source, first + i, (uint64_t)(mixed ? (first + i) / 3 : first + i));
            reals[i] = value.real;
            integers[i] = value.integer;
        } else if (classes[i] == KV_CLASS_WIDE && traits.is_float) {
            reals[i] = wide_real(&traits, words[i]);
        } else if (classes[i] == KV_CLASS_WIDE) {
            integers[i] = wide_integer(&traits, words[i]);
        }
    }
}

int kv_pattern_bits(const kv_tensor_spec *input) {
    if (input->input_class != KV_CLASS_EXHAUSTIVE)
        return 0;
    return input->dtype == KV_BOOL ? 1 : (int)kv_dtypes[input->dtype].size * 8;
}
