#include "daemon/judge/inputs/classes.h"

#include "daemon/judge/inputs/random.h"

#include <float.h>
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
    /* Special, typical, wide, over and over, counted from the tensor's end. */
#define THREE KV_CLASS_WIDE, KV_CLASS_TYPICAL, KV_CLASS_SPECIAL
#define TWELVE THREE, THREE, THREE, THREE
    static const uint8_t interleaved[] = {TWELVE, TWELVE, TWELVE, TWELVE, TWELVE, TWELVE};
    for (int64_t done = 0, run; done < count; done += run) {
        int64_t index = first + done;
        kv_input_class whole = segment_class(elements, index / SEGMENT);
        run = kv_min(count - done, SEGMENT - index % SEGMENT);
        if (whole != KV_CLASS_MIXED)
            memset(classes + done, (int)whole, (size_t)run);
        else
            memcpy(classes + done, interleaved + 2 - (elements - 1 - index) % 3, (size_t)run);
    }
}

static kv_real_range typical_range(const kv_spec *spec, int k, kv_dtype dtype) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    const kv_elementwise *op = spec->op->elementwise;
    kv_real_range range = traits->is_float ? op->typical[k] : op->typical_integer[k];
    if (range.low == range.high)
        range = traits->is_float ? (kv_real_range){-10, 10} : (kv_real_range){-100, 100};
    if (!traits->is_float)
        range = (kv_real_range){fmax(range.low, (double)traits->min),
                                fmin(range.high, (double)traits->max)};
    return range;
}

kv_number kv_draw_scalar(const kv_spec *spec) {
    kv_real_range range = typical_range(spec, 1, spec->dtype);
    uint64_t word = kv_random_word(spec->seed, KV_STREAM_SCALAR, 0);
    if (!kv_dtypes[spec->dtype].is_float)
        return kv_number_integer(kv_random_between(word, (int64_t)range.low, (int64_t)range.high));
    double value = range.low + (range.high - range.low) * kv_random_unit(word);
    return kv_number_round(kv_number_real(value), spec->dtype);
}

/* Half of the values have any exponent, and half a moderate one, which float64's range would
 * otherwise almost never give. */
typedef struct {
    int64_t bottom[2], top[2];
    double max_finite;
} wide_exponents;

KV_INLINE wide_exponents exponents_of(const kv_dtype_traits *traits) {
    int64_t top = (int64_t)(kv_double_bits(traits->max_finite) >> 52) - 1023;
    int64_t bottom = (int64_t)(kv_double_bits(traits->min_normal) >> 52) - 1022 - traits->precision;
    return (wide_exponents){{bottom, kv_max(bottom, -MODERATE_EXPONENT)},
                            {top, kv_min(top, MODERATE_EXPONENT)},
                            traits->max_finite};
}

KV_INLINE double wide_real(const wide_exponents *range, uint64_t word) {
    uint64_t moderate = word >> 1 & 1;
    int64_t exponent = kv_random_between(word * 0x9e3779b97f4a7c15U, range->bottom[moderate],
                                         range->top[moderate]);
    bool subnormal = exponent < DBL_MIN_EXP - 1;
    double value = kv_bits_double((uint64_t)(exponent + 1023 + 64 * subnormal) << 52 | word >> 12);
    if (__builtin_expect(subnormal, 0))
        value *= 0x1p-64;
    return kv_bits_double(kv_double_bits(value < range->max_finite ? value : range->max_finite) |
                          word << 63);
}

/* Every length in bits is as likely. */
KV_INLINE int64_t wide_integer(kv_dtype dtype, uint64_t word) {
    int bits = 64 - __builtin_clzll(kv_integer_top(dtype));
    int length = (int)kv_random_between(word * 0x9e3779b97f4a7c15U, 1, bits);
    int64_t magnitude = (int64_t)(word >> (64 - length));
    return kv_dtypes[dtype].min < 0 && (word & 1) ? ~magnitude : magnitude;
}

kv_number kv_wide_draw(kv_dtype dtype, uint64_t word) {
    const kv_dtype_traits *traits = &kv_dtypes[dtype];
    wide_exponents range = exponents_of(traits);
    return traits->is_float ? kv_number_real(wide_real(&range, word))
                            : kv_number_in(dtype, wide_integer(dtype, word));
}

void kv_class_source_init(kv_class_source *source, const kv_spec *spec, int k, int64_t elements) {
    source->spec = spec;
    source->k = k;
    source->elements = elements;
    source->rotation = kv_random_word(spec->seed, KV_STREAM_SCALAR, 1) >> 32;
    if (spec->inputs[k].input_class == KV_CLASS_SPECIAL ||
        spec->inputs[k].input_class == KV_CLASS_MIXED)
        kv_specials_list(spec, spec->inputs[k].dtype, &source->specials);
}

KV_HOT static void draw_typical(const kv_class_source *source, int64_t count,
                                const uint64_t *restrict words, double *restrict reals,
                                int64_t *restrict integers) {
    kv_dtype dtype = source->spec->inputs[source->k].dtype;
    kv_real_range range = typical_range(source->spec, source->k, dtype);
    if (kv_dtypes[dtype].is_float)
        for (int64_t i = 0; i < count; i++)
            reals[i] = range.low + (range.high - range.low) * kv_random_unit(words[i]);
    else
        for (int64_t i = 0; i < count; i++)
            integers[i] = kv_random_between(words[i], (int64_t)range.low, (int64_t)range.high);
}

/* Lists the places that hold a class, without a branch for each. */
static int64_t find_class(const uint8_t *classes, int64_t count, kv_input_class wanted,
                          uint16_t *places) {
    int64_t found = 0;
    for (int64_t start = 0; start < count; start += SEGMENT) {
        int64_t end = kv_min(start + SEGMENT, count);
        if (!memchr(classes + start, (int)wanted, (size_t)(end - start)))
            continue;
        for (int64_t i = start; i < end; i++) {
            places[found] = (uint16_t)i;
            found += classes[i] == wanted;
        }
    }
    return found;
}

KV_HOT static void draw_wide(kv_dtype dtype, const uint16_t *places, int64_t count,
                             const uint64_t *words, double *reals, int64_t *integers) {
    const kv_dtype_traits traits = kv_dtypes[dtype];
    const wide_exponents range = exponents_of(&traits);
    for (int64_t n = 0; n < count; n++)
        if (traits.is_float)
            reals[places[n]] = wide_real(&range, words[places[n]]);
        else
            integers[places[n]] = wide_integer(dtype, words[places[n]]);
}

void kv_class_draw(const kv_class_source *source, int64_t first, int64_t count,
                   const uint64_t *words, double *reals, int64_t *integers) {
    const kv_tensor_spec *input = &source->spec->inputs[source->k];
    bool mixed = input->input_class == KV_CLASS_MIXED;
    draw_typical(source, count, words, reals, integers);
    if (input->input_class == KV_CLASS_TYPICAL || input->dtype == KV_BOOL)
        return;
    uint8_t classes[KV_BLOCK];
    uint16_t places[KV_BLOCK];
    if (mixed)
        kv_mixed_classes(source->elements, first, count, classes);
    else
        memset(classes, (int)input->input_class, (size_t)count);
    draw_wide(input->dtype, places, find_class(classes, count, KV_CLASS_WIDE, places), words, reals,
              integers);
    for (int64_t n = 0, found = find_class(classes, count, KV_CLASS_SPECIAL, places); n < found;
         n++) {
        int64_t index = first + places[n];
        kv_number value = kv_special_draw(source, index, (uint64_t)(mixed ? index / 3 : index));
        reals[places[n]] = value.real;
        integers[places[n]] = kv_number_widened(value);
    }
}

int kv_pattern_bits(const kv_tensor_spec *input) {
    if (input->input_class != KV_CLASS_EXHAUSTIVE)
        return 0;
    return input->dtype == KV_BOOL ? 1 : (int)kv_dtypes[input->dtype].size * 8;
}
