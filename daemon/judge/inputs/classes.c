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
    uint8_t segments[KV_BLOCK + 2 * SEGMENT]; /* whole ones, as a copy of fixed size is quick */
    int64_t start = first - first % SEGMENT;
    for (int64_t index = start; index < first + count; index += SEGMENT) {
        kv_input_class whole = segment_class(elements, index / SEGMENT);
        if (whole != KV_CLASS_MIXED)
            memset(segments + (index - start), (int)whole, SEGMENT);
        else
            memcpy(segments + (index - start), interleaved + 2 - (elements - 1 - index) % 3,
                   SEGMENT);
    }
    memcpy(classes, segments + (first - start), (size_t)count);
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
KV_INLINE double wide_real(const kv_dtype_traits *traits, uint64_t word) {
    int64_t top = (int64_t)(kv_double_bits(traits->max_finite) >> 52) - 1023;
    int64_t bottom = (int64_t)(kv_double_bits(traits->min_normal) >> 52) - 1022 - traits->precision;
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
            integers[i] = kv_random_between_near(words[i], (int64_t)range.low, (int64_t)range.high);
}

/* With `stride` 3, every third from `start`. The others' draws cost less than leaving them out. */
KV_HOT static void draw_wide(kv_dtype dtype, int64_t start, int64_t stride, int64_t count,
                             const uint64_t *restrict words, double *restrict reals,
                             int64_t *restrict integers) {
    const kv_dtype_traits traits = kv_dtypes[dtype];
    _Alignas(64) uint64_t drawn[SEGMENT];
    if (traits.is_float)
        for (int64_t i = 0; i < count; i++)
            drawn[i] = kv_double_bits(wide_real(&traits, words[i]));
    else
        for (int64_t i = 0; i < count; i++)
            drawn[i] = (uint64_t)wide_integer(&traits, words[i]);
    char *target = traits.is_float ? (char *)reals : (char *)integers;
    if (stride == 1)
        memcpy(target, drawn, (size_t)count * sizeof *drawn);
    else
        for (int64_t i = start; i < count; i += stride)
            memcpy(target + (size_t)i * sizeof *drawn, &drawn[i], sizeof *drawn);
}

/* Replaces the typical values of at most one segment. */
static void draw_harder(const kv_class_source *source, int64_t first, int64_t count,
                        const uint64_t *words, double *reals, int64_t *integers) {
    const kv_tensor_spec *input = &source->spec->inputs[source->k];
    kv_input_class whole = input->input_class == KV_CLASS_MIXED
                               ? segment_class(source->elements, first / SEGMENT)
                               : input->input_class;
    int64_t special = (source->elements - 1 - first) % 3; /* the first's place, where interleaved */
    if (whole == KV_CLASS_WIDE) {
        draw_wide(input->dtype, 0, 1, count, words, reals, integers);
    } else if (whole == KV_CLASS_SPECIAL) {
        kv_specials_draw(source, first, 1, count, reals, integers);
    } else if (whole == KV_CLASS_MIXED) {
        draw_wide(input->dtype, (special + 1) % 3, 3, count, words, reals, integers);
        kv_specials_draw(source, first + special, 3, count - special, reals + special,
                         integers + special);
    }
}

void kv_class_draw(const kv_class_source *source, int64_t first, int64_t count,
                   const uint64_t *words, double *reals, int64_t *integers) {
    draw_typical(source, count, words, reals, integers);
    if (source->spec->inputs[source->k].dtype == KV_BOOL)
        return;
    for (int64_t done = 0, run; done < count; done += run) {
        run = kv_min(count - done, SEGMENT - (first + done) % SEGMENT);
        draw_harder(source, first + done, run, words + done, reals + done, integers + done);
    }
}

int kv_pattern_bits(const kv_tensor_spec *input) {
    if (input->input_class != KV_CLASS_EXHAUSTIVE)
        return 0;
    return input->dtype == KV_BOOL ? 1 : (int)kv_dtypes[input->dtype].size * 8;
}
