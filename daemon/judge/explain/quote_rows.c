#include "daemon/judge/explain/quote_rows.h"

#include "daemon/base/text.h"
#include "daemon/judge/inputs/row_recipe.h"
#include "daemon/ops/rows/row.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_VALUES_QUOTED = 6 };

/* The second name is for an op that negates its rows, where that changes their look. */
static const char *const pattern_names[][2] = {
    [KV_ROW_TYPICAL] = {"typical"},
    [KV_ROW_WIDE] = {"wide"},
    [KV_ROW_OFFSET] = {"a large mean and a small spread"},
    [KV_ROW_SPIKE_LAST] = {"a spike at the end"},
    [KV_ROW_SPIKE] = {"one spike"},
    [KV_ROW_NEGATIVE] = {"all low", "all high"},
    [KV_ROW_TIES] = {"many ties"},
    [KV_ROW_CONSTANT] = {"constant"},
    [KV_ROW_ZEROS] = {"zeros"},
    [KV_ROW_SMALL] = {"small values"},
    [KV_ROW_SUBNORMAL] = {"subnormals"},
    [KV_ROW_EXTREME] = {"the lowest finite values", "the highest finite values"},
    [KV_ROW_MASKED] = {"masked with -inf", "masked with inf"},
    [KV_ROW_NAN] = {"with a NaN"},
    [KV_ROW_INFINITY] = {"with an infinity"},
    [KV_ROW_OPPOSED] = {"with both infinities"},
    [KV_ROW_ALL_MASKED] = {"all masked"},
};

/* Integers have stand-ins for the patterns that only floats can hold. */
static const char *pattern_name(const kv_spec *spec, int k, int64_t number) {
    kv_row_source source = kv_row_source_of(spec, k);
    kv_row_recipe recipe;
    kv_row_recipe_of(&source, number, &recipe);
    kv_row_pattern pattern = recipe.pattern;
    if (!source.dtype->is_float && pattern > KV_ROW_ZEROS)
        return "special";
    const char *mirrored = source.traits->mirrored ? pattern_names[pattern][1] : NULL;
    return mirrored ? mirrored : pattern_names[pattern][0];
}

static void quote_range(kv_row *row, char *text, size_t size) {
    kv_number least = kv_view_get(&row->line, 0), most = least;
    for (kv_row_block block = {0}; kv_row_next(row, &block);)
        for (int64_t i = 0; i < block.count; i++) {
            kv_number value = least.is_integer ? kv_number_in(row->line.dtype, block.integers[i])
                                               : (kv_number){.real = block.reals[i]};
            least = kv_number_is_below(value, least) || isnan(least.real) ? value : least;
            most = kv_number_is_below(most, value) || isnan(most.real) ? value : most;
        }
    kv_text_append(text, size, ", from %s to %s", kv_number_format(least, row->line.dtype).text,
                   kv_number_format(most, row->line.dtype).text);
}

/* A long row gives its start, and its last value, which a tail loop handles. */
static void quote_values(const kv_row *row, int64_t most, char *text, size_t size) {
    int64_t length = row->rows.length;
    kv_text_append(text, size, ": [");
    for (int64_t i = 0; i < length; i++) {
        if (length > most && i == most - 2) {
            kv_text_append(text, size, ", ...");
            i = length - 1;
        }
        kv_text_append(text, size, "%s%s", i ? ", " : "",
                       kv_number_format(kv_view_get(&row->line, i), row->line.dtype).text);
    }
    kv_text_append(text, size, "]");
}

void kv_quote_rows(const kv_operands *operands, int64_t output_index, char *text, size_t size) {
    const kv_spec *spec = operands->spec;
    int count = kv_rows_are_multiplied(spec) ? 2 : 1;
    for (int k = 0; k < count; k++) {
        kv_row row;
        kv_row_open(&row, operands, k, NULL);
        kv_text_append(text, size, "%s of %" PRId64, k ? " and a column" : "a row",
                       row.rows.length);
        if (row.rows.length > 0) {
            kv_row_select(&row, kv_row_behind(operands, k, output_index));
            if (spec->inputs[k].fill == KV_FILL_CLASS)
                kv_text_append(text, size, " (%s)", pattern_name(spec, k, row.number));
            quote_values(&row, MOST_VALUES_QUOTED - 2 * (count - 1), text, size);
        }
        if (count == 1 && row.rows.length > MOST_VALUES_QUOTED)
            quote_range(&row, text, size);
        kv_row_close(&row);
    }
}
