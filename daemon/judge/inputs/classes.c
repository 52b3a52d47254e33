#include "daemon/judge/inputs/classes.h"

#include "daemon/judge/inputs/random.h"
#include "daemon/judge/inputs/uniform.h"
#include "daemon/judge/inputs/wide.h"
#include "kernels/tensor/convert.h"

#include <math.h>

/* `mixed` comes in segments, so that whole vectors hold one class as well as several. */
enum { SEGMENT = 64 };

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

void kv_class_source_init(kv_class_source *source, const kv_spec *spec, int k, int64_t elements,
                          int64_t base) {
    source->spec = spec;
    source->k = k;
    source->elements = elements;
    source->base = base;
    kv_real_range typical = typical_range(spec, k, spec->inputs[k].dtype);
    source->typical[0] = kv_number_real(typical.low);
    source->typical[1] = kv_number_real(typical.high);
    source->rotation = kv_random_word(spec->seed, KV_STREAM_SCALAR, 1) >> 32;
    if (spec->inputs[k].input_class == KV_CLASS_SPECIAL ||
        spec->inputs[k].input_class == KV_CLASS_MIXED)
        kv_specials_list(spec, spec->inputs[k].dtype, &source->specials);
}

/* Each draws a block's typical values, and its wide ones if it is given `classes`. */

KV_HOT static void draw_from_words(const kv_class_source *source, int64_t first, int64_t count,
                                   const uint8_t *classes, void *packed) {
    kv_dtype dtype = source->spec->inputs[source->k].dtype;
    const kv_number low = source->typical[0], high = source->typical[1];
    bool is_float = kv_dtypes[dtype].is_float;
    _Alignas(64) uint64_t words[KV_BLOCK];
    _Alignas(64) double reals[KV_BLOCK];
    _Alignas(64) int64_t integers[KV_BLOCK];
    kv_random_words(source->spec, KV_STREAM_INPUT + (uint32_t)source->k, source->base + first,
                    count, words);
    for (int64_t i = 0; is_float && i < count; i++)
        reals[i] = low.real + (high.real - low.real) * kv_random_unit(words[i]);
    for (int64_t i = 0; !is_float && i < count; i++)
        integers[i] = kv_random_between_near(words[i], low.integer, high.integer);
    if (classes)
        kv_wide_draw(dtype, count, classes, words, reals, integers);
    if (is_float)
        kv_narrow_reals(dtype, reals, count, packed);
    else
        kv_narrow_integers(dtype, integers, count, packed);
}

static void draw_from_halves(const kv_class_source *source, int64_t first, int64_t count,
                             const uint8_t *classes, void *packed) {
    kv_dtype dtype = source->spec->inputs[source->k].dtype;
    kv_half_words random;
    kv_random_halves(source->spec, source->k, source->base + first, count, &random);
    kv_uniform_draw_narrow(dtype, source->typical, count, random.halves, packed);
    if (classes)
        kv_wide_draw_narrow(dtype, count, classes, random.halves, packed);
}

/* In a segment that interleaves the classes, every third element is special. */
static void draw_mixed_specials(const kv_class_source *source, int64_t first, int64_t count,
                                char *packed) {
    size_t size = kv_dtypes[source->spec->inputs[source->k].dtype].size;
    for (int64_t start = first, end; start < first + count; start = end) {
        int64_t special = start + (source->elements - 1 - start) % 3;
        end = kv_min(first + count, start - start % SEGMENT + SEGMENT);
        if (special < end && segment_class(source->elements, start / SEGMENT) == KV_CLASS_MIXED)
            kv_specials_draw(source, special, 3, end - special,
                             packed + (size_t)(special - first) * size);
    }
}

void kv_class_draw(const kv_class_source *source, int64_t first, int64_t count, void *packed) {
    const kv_tensor_spec *input = &source->spec->inputs[source->k];
    kv_input_class input_class = input->dtype == KV_BOOL ? KV_CLASS_TYPICAL : input->input_class;
    if (input_class == KV_CLASS_SPECIAL) {
        kv_specials_draw(source, first, 1, count, packed);
        return;
    }
    uint8_t classes[KV_BLOCK];
    if (input_class == KV_CLASS_MIXED)
        kv_mixed_classes(source->elements, first, count, classes);
    else
        memset(classes, (int)input_class, (size_t)count);
    bool takes_halves = source->spec->generator > 1 && kv_dtypes[input->dtype].size <= 4;
    (takes_halves ? draw_from_halves : draw_from_words)(
        source, first, count, input_class == KV_CLASS_TYPICAL ? NULL : classes, packed);
    if (input_class == KV_CLASS_MIXED)
        draw_mixed_specials(source, first, count, packed);
}

int kv_pattern_bits(const kv_tensor_spec *input) {
    if (input->input_class != KV_CLASS_EXHAUSTIVE)
        return 0;
    return input->dtype == KV_BOOL ? 1 : (int)kv_dtypes[input->dtype].size * 8;
}
