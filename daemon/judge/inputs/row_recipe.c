#include "daemon/judge/inputs/row_recipe.h"

#include "daemon/judge/inputs/random.h"
#include "kernels/tensor/bits.h"

int kv_special_row_count(const kv_row_inputs *traits) {
    int count = 0;
    while (count < KV_MAX_ROW_PATTERNS && traits->special[count] != KV_ROW_TYPICAL)
        count++;
    return count;
}

static void set_exponents(kv_row_source *source, const kv_dtype_traits *accumulator) {
    const kv_dtype_traits *dtype = source->dtype;
    int degree = source->traits->degree, bits = source->length_bits;
    int64_t lowest = kv_exponent_of(dtype->min_normal),
            highest = kv_exponent_of(dtype->max_finite) - 3;
    int64_t offset = kv_min(dtype->precision + 2, accumulator->precision * 3 / 5);
    if (source->traits->grows)
        highest = (highest - bits) / degree;
    if (degree > 0) {
        int smallest_term = kv_exponent_of(accumulator->min_normal) + accumulator->precision;
        lowest = kv_max(lowest, smallest_term / degree);
        highest = kv_min(highest, (kv_exponent_of(accumulator->max_finite) - 8 - bits) / degree);

        /* Rounding errors stay independent while the spread exceeds the sum's spacing. */
        offset = kv_min(offset, accumulator->precision - 3 - bits);
    }
    source->lowest = (int)lowest + KV_WIDE_ROW_SPAN;
    source->highest = (int)kv_max(highest, source->lowest);
    source->offset = (int)kv_max(offset, 0);
}

kv_row_source kv_row_source_of(const kv_spec *spec, int k) {
    const kv_row_inputs *traits = spec->op->rows;
    bool is_weight = traits->has_weights && k > 0;
    kv_row_source source = {.traits = traits,
                            .dtype = &kv_dtypes[spec->inputs[k].dtype],
                            .input_class =
                                is_weight ? KV_CLASS_TYPICAL : spec->inputs[k].input_class,
                            .rows = kv_rows_of(&spec->inputs[k]),
                            .key = kv_random_word(spec->seed, KV_STREAM_ROWS, k),
                            .special_count = kv_special_row_count(traits)};
    if (source.rows.length > 1)
        source.length_bits = 64 - __builtin_clzll((uint64_t)source.rows.length - 1);
    if (source.dtype->is_float)
        set_exponents(&source, &kv_dtypes[kv_accumulator_of(spec->inputs[k].dtype)]);
    return source;
}

/* The first and last rows are typical, so that a NaN never hides a fault at either end. */
kv_input_class kv_row_class(kv_input_class input_class, int64_t row, int64_t row_count) {
    if (input_class < KV_ELEMENT_CLASS_END)
        return input_class;
    if (row % 4 == 0 || (row == row_count - 1 && row > 2))
        return KV_CLASS_TYPICAL;
    return row % 2 ? KV_CLASS_SPECIAL : KV_CLASS_WIDE;
}

static void choose_special(const kv_row_source *source, int64_t row, kv_row_recipe *recipe) {
    bool alone = source->input_class == KV_CLASS_SPECIAL;
    int64_t turn = alone ? row : row / 2;
    int64_t start = alone ? (int64_t)(source->key % (uint64_t)source->special_count) : 0;
    recipe->round = turn / source->special_count;
    recipe->pattern = source->traits->special[(start + turn) % source->special_count];

    /* These rows test little else, so there are few of them. */
    if (recipe->pattern >= KV_ROW_NAN && recipe->round % 3 != 0)
        recipe->pattern = source->traits->special[0];
}

static bool has_marks(kv_row_pattern pattern) {
    return pattern == KV_ROW_SPIKE_LAST || pattern == KV_ROW_SPIKE || pattern >= KV_ROW_MASKED;
}

void kv_row_recipe_of(const kv_row_source *source, int64_t row, kv_row_recipe *recipe) {
    kv_input_class row_class = kv_row_class(source->input_class, row, source->rows.count);
    *recipe = (kv_row_recipe){.pattern = row_class == KV_CLASS_WIDE ? KV_ROW_WIDE : KV_ROW_TYPICAL};
    if (row_class == KV_CLASS_TYPICAL)
        return;
    /* Along an inner axis each element is in a new row, and this is cheaper than Philox. */
    recipe->draw = kv_scramble(source->key + (uint64_t)row * 0x9e3779b97f4a7c15U);
    if (row_class == KV_CLASS_WIDE)
        return;
    choose_special(source, row, recipe);
    if (!has_marks(recipe->pattern))
        return;

    /* Half of the marks fall in the last few elements, where a kernel's tail loop works. */
    int64_t last = source->rows.length - 1;
    uint64_t word = kv_scramble(recipe->draw);
    recipe->mark = kv_random_between(word, word & 1 ? kv_max(last - 3, 0) : 0, last);
    recipe->second = kv_random_between(kv_scramble(word), 0, last);
    if (recipe->pattern == KV_ROW_SPIKE_LAST)
        recipe->mark = last;
    else if (recipe->pattern == KV_ROW_SPIKE)
        recipe->mark = recipe->round == 0 ? 0 : recipe->second;
}
