#include "daemon/judge/inputs/row_values.h"

#include "daemon/judge/inputs/random.h"
#include "daemon/judge/inputs/row_recipe.h"
#include "kernels/tensor/bits.h"

#include <math.h>

static double sign_of(uint64_t word) {
    return word & 1 ? -1 : 1;
}

/* From -1 to 1. */
KV_INLINE double signed_unit(uint64_t word) {
    return 2 * kv_random_unit(word) - 1;
}

/* Half of the rows stay near everyday sizes, where exp and eps still matter. */
static double wide_real(const kv_row_source *source, const kv_row_recipe *row, uint64_t word) {
    int64_t exponent = kv_random_between(row->draw, source->lowest, source->highest);
    if (row->draw & 1)
        exponent = kv_min(kv_random_between(row->draw, -4, 10), source->highest);
    exponent -= (int64_t)(word >> 1 & 0x7ff) % (KV_WIDE_ROW_SPAN + 1);
    return sign_of(word) * (1 + kv_random_unit(word)) * kv_power_of_two(exponent);
}

static double offset_real(const kv_row_source *source, const kv_row_recipe *row, uint64_t word) {
    int64_t offset = kv_max(source->offset - row->round % 5, 0);
    int64_t shrink = source->traits->degree == 1 ? kv_max(offset - source->highest, 0) : 0;
    double mean = (1 + kv_random_unit(row->draw) / 2) * kv_power_of_two(offset);
    double spread = kv_random_normal(word);

    /* A mean that the dtype can't hold would make a coarse row two-valued, and less of a test. */
    double grid = kv_power_of_two(offset + 53 - source->dtype->precision);
    mean = (mean + grid) - grid;
    return (sign_of((uint64_t)row->round) * mean + 2 * spread) * kv_power_of_two(-shrink);
}

/* Enough to outweigh the rest of the row, whether that is summed or only compared. */
static double spike_real(const kv_row_source *source) {
    int64_t exponent = source->traits->degree ? kv_min(source->length_bits / 2 + 1, 12) : 0;
    return 3 * source->traits->typical * kv_power_of_two(exponent);
}

/* Few levels make ties everywhere; more make them far apart. */
static int64_t tied_level(const kv_row_source *source, const kv_row_recipe *row, uint64_t word) {
    int64_t reach = source->traits->degree == 0 && row->round % 2 ? 20 : 2;
    return kv_random_between(word, -reach, reach);
}

static double draw_real(const kv_row_source *source, const kv_row_recipe *row, int64_t position,
                        uint64_t word) {
    double range = source->traits->typical, typical = range * signed_unit(word);
    bool marked = position == row->mark;
    switch (row->pattern) {
    case KV_ROW_TYPICAL:
        return typical;
    case KV_ROW_WIDE:
        return wide_real(source, row, word);
    case KV_ROW_OFFSET:
        return offset_real(source, row, word);
    case KV_ROW_SPIKE_LAST:
    case KV_ROW_SPIKE:
        return marked ? spike_real(source) : typical;
    case KV_ROW_NEGATIVE:
        return typical / 2 - range;
    case KV_ROW_TIES:
        return (double)tied_level(source, row, word);
    case KV_ROW_CONSTANT:
        return range * signed_unit(row->draw);
    case KV_ROW_ZEROS:
        return sign_of(word) * 0.0;
    case KV_ROW_SMALL:
        return typical * 0x1p-9;
    case KV_ROW_SUBNORMAL:
        return signed_unit(word) * source->dtype->min_normal;
    case KV_ROW_EXTREME:
        return -source->dtype->max_finite * (word & 1 ? 1 : 0.75);
    case KV_ROW_MASKED:
        return position < row->mark || (word & 1 && !marked) ? -INFINITY : typical;
    case KV_ROW_NAN:
        return marked || (position == row->second && row->draw & 1) ? NAN : typical;
    case KV_ROW_INFINITY:
        return marked ? sign_of(row->draw) * INFINITY : typical;
    case KV_ROW_OPPOSED:
        return marked ? INFINITY : position == row->second ? -INFINITY : typical;
    case KV_ROW_ALL_MASKED:
        break;
    }
    return -INFINITY;
}

/* Patterns that only floats have give the nearest thing. Sums stay within 64 bits. */
static int64_t draw_integer(const kv_row_source *source, const kv_row_recipe *row, int64_t position,
                            uint64_t word) {
    int64_t room = INT64_MAX >> (source->traits->degree ? source->length_bits : 0);
    int64_t min = kv_max(source->dtype->min, -room - 1), max = kv_min(source->dtype->max, room);
    if (source->dtype == &kv_dtypes[KV_UINT64])
        max = (int64_t)((uint64_t)room << 1 | 1);
    int64_t middle = min < 0 ? 0 : 128, typical = middle + kv_random_between(word, -100, 100);
    switch (row->pattern) {
    case KV_ROW_WIDE:
        return kv_random_between(word, min, max);
    case KV_ROW_OFFSET:
        return (int64_t)((uint64_t)max - (uint64_t)kv_random_between(word, 0, 50));
    case KV_ROW_SPIKE_LAST:
    case KV_ROW_SPIKE:
    case KV_ROW_INFINITY:
        return position == row->mark ? max : typical;
    case KV_ROW_NEGATIVE:
        return middle - kv_random_between(word, 1, 100);
    case KV_ROW_TIES:
        return middle + tied_level(source, row, word);
    case KV_ROW_CONSTANT:
        return kv_random_between(row->draw, min, max);
    case KV_ROW_ZEROS:
        return 0;
    case KV_ROW_EXTREME:
    case KV_ROW_OPPOSED:
        return min + kv_random_between(word, 0, 50);
    case KV_ROW_ALL_MASKED:
        return min;
    default:
        return typical;
    }
}

/* Where a row-major index falls among a tensor's rows. */
typedef struct {
    int64_t slab_row, position, within;
} place;

static void advance(place *at, const kv_rows *rows) {
    if (++at->within < rows->inner)
        return;
    at->within = 0;
    if (++at->position < rows->length)
        return;
    at->position = 0;
    at->slab_row += rows->inner;
}

KV_HOT static void draw_typical(double range, const uint64_t *words, int64_t count,
                                double *restrict reals) {
    for (int64_t i = 0; i < count; i++)
        reals[i] = range * signed_unit(words[i]);
}

void kv_rows_generate(const kv_spec *spec, int k, int64_t first, int64_t count, double *reals,
                      int64_t *integers) {
    if (count == 0)
        return;
    uint64_t words[KV_BLOCK];
    kv_random_words(spec, KV_STREAM_INPUT + (uint32_t)k, first, count, words);
    kv_row_source source = kv_row_source_of(spec, k);
    if (source.input_class == KV_CLASS_TYPICAL && source.dtype->is_float) {
        draw_typical(source.traits->typical * (source.traits->mirrored ? -1 : 1), words, count,
                     reals);
        return;
    }
    const kv_rows *rows = &source.rows;
    place at = {first / rows->inner / rows->length * rows->inner,
                first / rows->inner % rows->length, first % rows->inner};
    kv_row_recipe row = {0};
    uint64_t ends = (uint64_t)source.dtype->min + kv_integer_top(spec->inputs[k].dtype);
    bool mirrored = source.traits->mirrored;
    for (int64_t i = 0; i < count; i++, advance(&at, rows)) {
        if (i == 0 || rows->inner > 1 || at.position == 0)
            kv_row_recipe_of(&source, at.slab_row + at.within, &row);
        if (source.dtype->is_float) {
            double value = draw_real(&source, &row, at.position, words[i]);
            reals[i] = mirrored ? -value : value;
        } else {
            int64_t value = draw_integer(&source, &row, at.position, words[i]);
            integers[i] = mirrored ? (int64_t)(ends - (uint64_t)value) : value;
        }
    }
}

static void raise_classes(const kv_operands *operands, int k, int64_t first, int64_t step,
                          int64_t count, uint8_t *classes) {
    const kv_spec *spec = operands->spec;
    kv_rows rows = kv_rows_of(&spec->inputs[k]);
    for (int64_t i = 0; i < count;) {
        kv_row_run run = kv_row_run_behind(operands, k, &rows, first + i * step, step);
        for (; run.count > 0 && i < count; run.count--, run.row += run.slope, i++)
            classes[i] = (uint8_t)kv_max(
                classes[i], kv_row_class(spec->inputs[k].input_class, run.row, rows.count));
    }
}

void kv_rows_classes(const kv_operands *operands, int64_t first, int64_t step, int64_t count,
                     uint8_t *classes) {
    const kv_spec *spec = operands->spec;
    memset(classes, KV_CLASS_NONE, (size_t)count);
    for (int k = 0; k < spec->op->signature->inputs.required; k++)
        if (spec->inputs[k].fill == KV_FILL_CLASS)
            raise_classes(operands, k, first, step, count, classes);
}
