#include "daemon/judge/inputs/packed.h"

#include "daemon/ops/quantised/quantised.h"

#include <math.h>
#include <string.h>

enum { HALF_BIAS = 15, SUBNORMAL_ONE_IN = 16, ANY_CODE_ONE_IN = 4 };

/* Bytes whose last axis is scaled as a format's is, such as "k*18/32", are that format's blocks. */
static const kv_quantised_format *format_of_blocks(const kv_declared_source *source) {
    const char *shape = kv_tensor_info_of(source->spec, source->k)->shape;
    const char *scaling = shape ? strrchr(shape, '*') : NULL;
    if (!scaling || source->spec->inputs[source->k].dtype != KV_UINT8)
        return NULL;
    for (const kv_quantised_format *format = kv_formats; format->name; format++)
        if (format->embedded_scales.count &&
            strcmp(scaling, strrchr(format->tensors->shape, '*')) == 0)
            return format;
    return NULL;
}

/* The scales span four binades, so that no block drowns the others in a sum. */
static int64_t high_byte_of_scale(const kv_quantised_format *format, int64_t scale, uint64_t word) {
    int64_t exponent =
        format->embedded_scales.exponents[scale] + HALF_BIAS + (int64_t)(word >> 2 & 3);
    bool is_negative = format->embedded_scales.are_signed && word >> 4 & 1;
    return (is_negative ? 0x80 : 0) | ((word >> 5) % SUBNORMAL_ONE_IN ? exponent << 2 : 0) |
           (int64_t)(word & 3);
}

static void mend_scales(const kv_quantised_format *format, int64_t row_length, int64_t first,
                        int64_t count, const uint64_t *words, int64_t *bytes) {
    for (int64_t i = 0; i < count; i++) {
        int64_t place = (first + i) % row_length % format->embedded_scales.bytes;
        if (place % 2 && place / 2 < format->embedded_scales.count)
            bytes[i] = high_byte_of_scale(format, place / 2, words[i]);
    }
}

/* A normal draw seldom reaches the smallest codes. */
static void mix_in_codes(const kv_declared_source *source, int64_t count, const uint64_t *words,
                         double *reals) {
    kv_view byte = {source->spec->inputs[source->k].dtype, .layout = {.storage = 1}};
    for (int64_t i = 0; i < count; i++) {
        if (words[i] % ANY_CODE_ONE_IN)
            continue;
        uint8_t code = (uint8_t)(words[i] >> 8 & (source->domain == KV_POSITIVE ? 0x7f : 0xff));
        byte.storage = &code;
        double value = kv_view_get(&byte, 0).real;
        reals[i] = isfinite(value) ? value : reals[i];
    }
}

/* Libraries differ on whether a stored 15 means 16 or 0. It becomes the usual 7. */
static int64_t without_fifteens(int64_t word) {
    uint32_t bits = (uint32_t)word;
    return (int32_t)(bits ^ (bits & bits << 1 & bits << 2 & bits << 3 & 0x88888888U));
}

void kv_packed_draw(const kv_declared_source *source, int64_t first, int64_t count,
                    const uint64_t *words, double *reals, int64_t *integers) {
    const kv_quantised_format *blocks = format_of_blocks(source),
                              *own = kv_format_of(source->spec->op);
    kv_declared_draw(source, first, count, words, reals, integers);
    if (blocks)
        mend_scales(blocks, source->row_length, first, count, words, integers);
    else if (own && KV_FLOAT8S >> source->spec->inputs[source->k].dtype & 1)
        mix_in_codes(source, count, words, reals);
    else if (own && own->zeros_are_less_one &&
             strcmp(kv_tensor_info_of(source->spec, source->k)->name, "zeros") == 0)
        for (int64_t i = 0; i < count; i++)
            integers[i] = without_fifteens(integers[i]);
}
