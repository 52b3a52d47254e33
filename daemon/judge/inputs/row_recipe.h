/* What each generated row holds. A released generator version pins all of this. */
#pragma once

#include "daemon/ops/rows/inputs.h"
#include "daemon/ops/rows/rows.h"

/* What the rows of one input share. */
typedef struct {
    const kv_row_inputs *traits;
    const kv_dtype_traits *dtype;
    kv_input_class input_class;
    kv_rows rows;
    uint64_t key;
    int special_count;
    int length_bits; /* the length is at most 2^this */

    /* Floats only, all as exponents. Within the first two, no sum overflows or underflows. */
    int lowest, highest;
    int offset; /* the most that a row's mean may exceed its spread by */
} kv_row_source;

typedef struct {
    kv_row_pattern pattern;
    int64_t round;  /* how many of the input's earlier rows had this pattern */
    uint64_t draw;  /* the row's own random word */
    int64_t mark;   /* the position of its spike, NaN or infinity */
    int64_t second; /* and of another */
} kv_row_recipe;

/* Input k, whose fill is a class. */
kv_row_source kv_row_source_of(const kv_spec *spec, int k);

kv_input_class kv_row_class(kv_input_class input_class, int64_t row, int64_t row_count);
void kv_row_recipe_of(const kv_row_source *source, int64_t row, kv_row_recipe *recipe);

/* How many special rows it takes to show each of the op's patterns. */
int kv_special_row_count(const kv_row_inputs *traits);

/* Wide rows mix this many exponents below their own. */
enum { KV_WIDE_ROW_SPAN = 10 };
