/* The catalogue's ops that compare a row's elements. */
#include "daemon/ops/rows/references.h"

#include <inttypes.h>

static bool check_not_empty(const kv_spec *spec, kv_error *error) {
    kv_rows rows = kv_rows_of(spec->inputs);
    return rows.length > 0 ||
           kv_invalid(error, "/shapes/0", "%s needs an element, but axis %d of shape %s is empty",
                      spec->op->name, rows.axis, kv_shape_format(&spec->inputs->shape).text);
}

static bool check_k(const kv_spec *spec, kv_error *error) {
    int64_t k = spec->params[1].integer, length = kv_rows_of(spec->inputs).length;
    return (k >= 0 && k <= length) ||
           kv_invalid(error, "/params/k",
                      "k must be from 0 to the axis's length, %" PRId64 ", not %" PRId64, length,
                      k);
}

static const kv_row_patterns rows_to_compare = {
    KV_ROW_NEGATIVE, KV_ROW_SPIKE_LAST, KV_ROW_TIES,      KV_ROW_SPIKE,   KV_ROW_OFFSET,
    KV_ROW_CONSTANT, KV_ROW_ZEROS,      KV_ROW_SUBNORMAL, KV_ROW_EXTREME, KV_ROW_MASKED,
    KV_ROW_NAN,      KV_ROW_INFINITY,   KV_ROW_ALL_MASKED};
static const kv_row_patterns rows_to_rank = {
    KV_ROW_TIES,     KV_ROW_NEGATIVE, KV_ROW_SPIKE_LAST, KV_ROW_SPIKE,   KV_ROW_OFFSET,
    KV_ROW_CONSTANT, KV_ROW_ZEROS,    KV_ROW_SUBNORMAL,  KV_ROW_EXTREME, KV_ROW_MASKED,
    KV_ROW_NAN,      KV_ROW_INFINITY, KV_ROW_ALL_MASKED};

static const kv_row_inputs to_compare = {.typical = 2, .special = rows_to_compare};
static const kv_row_inputs to_compare_mirrored = {
    .typical = 2, .mirrored = true, .special = rows_to_compare};
static const kv_row_inputs to_rank = {.typical = 2, .special = rows_to_rank};
static const kv_row_inputs to_rank_mirrored = {
    .typical = 2, .mirrored = true, .special = rows_to_rank};

#define WITH_INDICES(axes)                                                                         \
    KV_TENSORS(2, {"values", .shape = (axes)},                                                     \
               {"indices", axes, KV_INDEX_DTYPE, .domain = KV_INDEX})

static const kv_signature extreme = {KV_ONE_ROW_INPUT, KV_TENSORS(1, {"y", .shape = "batch..."}),
                                     KV_ALONG_N};
static const kv_signature position = {
    KV_ONE_ROW_INPUT, KV_TENSORS(1, {"indices", "batch...", KV_INDEX_DTYPE, .domain = KV_INDEX}),
    KV_ALONG_N};
static const kv_signature both_extremes = {
    KV_ONE_ROW_INPUT, KV_TENSORS(2, {"min", .shape = "batch..."}, {"max", .shape = "batch..."}),
    KV_ALONG_N};
static const kv_signature extreme_at = {KV_ONE_ROW_INPUT, WITH_INDICES("batch..."), KV_ALONG_N};
static const kv_signature ordered = {KV_ONE_ROW_INPUT, WITH_INDICES("batch... n?"), KV_ALONG_N};
static const kv_signature best = {KV_TENSORS(1, {"x", .shape = "batch... n"}),
                                  WITH_INDICES("batch... k"), KV_ALONG_N};

const kv_op kv_ranking_ops[] = {
    {.name = "amax",
     .aliases = "reduce_max reducemax",
     .meaning = "The greatest element along an axis; NaN propagates",
     .signature = &extreme,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM},
     .check_shapes = check_not_empty,
     .references = {&kv_greatest_reference},
     .rows = &to_compare},
    {.name = "amin",
     .aliases = "reduce_min reducemin",
     .meaning = "The least element along an axis; NaN propagates",
     .signature = &extreme,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM},
     .check_shapes = check_not_empty,
     .references = {&kv_least_reference},
     .rows = &to_compare_mirrored},
    {.name = "aminmax",
     .meaning = "amin and amax at once",
     .signature = &both_extremes,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM},
     .check_shapes = check_not_empty,
     .references = {&kv_least_reference, &kv_greatest_reference},
     .rows = &to_compare},
    {.name = "argmax",
     .aliases = "arg_max",
     .meaning =
         "The position of the first NaN along an axis, or else of the first greatest element",
     .signature = &position,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM},
     .check_shapes = check_not_empty,
     .references = {&kv_argmax_reference},
     .rows = &to_rank},
    {.name = "max",
     .meaning = "amax, and a position that holds it",
     .signature = &extreme_at,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM},
     .check_shapes = check_not_empty,
     .alternatives_note = "Any position among equal elements",
     .references = {&kv_greatest_reference, &kv_greatest_at_reference},
     .rows = &to_rank},
    {.name = "min",
     .meaning = "amin, and a position that holds it",
     .signature = &extreme_at,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM},
     .check_shapes = check_not_empty,
     .alternatives_note = "Any position among equal elements",
     .references = {&kv_least_reference, &kv_least_at_reference},
     .rows = &to_rank_mirrored},
    {.name = "topk",
     .aliases = "top_k",
     .meaning = "The k greatest elements along an axis, and their positions; NaN is the greatest",
     .signature = &best,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM,
                {"k", NULL, KV_PARAM_INTEGER, 1, .meaning = "How many elements"},
                {"largest", NULL, KV_PARAM_BOOLEAN, 1, "False takes the least instead",
                 KV_POINTS(0, 1)},
                {"sorted", NULL, KV_PARAM_BOOLEAN, 1, "False allows any order", KV_POINTS(1, 0)}},
     .check_shapes = check_k,
     .alternatives_note = "Any position among equal elements",
     .references = {&kv_order_reference, &kv_order_reference},
     .rows = &to_rank},
    {.name = "sort",
     .meaning =
         "The elements along an axis in rising order, and their positions; NaN is the greatest",
     .signature = &ordered,
     .dtypes = KV_NUMBERS,
     .params = {KV_AXIS_PARAM,
                {"descending", NULL, KV_PARAM_BOOLEAN, 0, "True gives falling order",
                 KV_POINTS(1, 0, 1)},
                {"stable", NULL, KV_PARAM_BOOLEAN, 0, "True keeps equal elements in their order",
                 KV_POINTS(0, 1, 1)}},
     .alternatives_note = "Equal elements in any order, unless stable",
     .references = {&kv_order_reference, &kv_order_reference},
     .rows = &to_rank},
    {0}};
