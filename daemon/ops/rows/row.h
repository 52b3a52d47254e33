/* Reads an input's rows in blocks, whatever their layout, in bounded memory. */
#pragma once

#include "daemon/ops/rows/bound.h"
#include "daemon/ops/rows/output.h"

struct kv_row {
    const kv_operands *operands;
    kv_arithmetic arithmetic;
    kv_rows rows;
    int64_t number;
    int64_t result_count; /* of each row, in the wanted output */
    int64_t first_output; /* the index of this row's first */

    kv_layout starts; /* of each row's first element */
    kv_view line;     /* this row */

    /* A stretch of the row, widened, so that most rows are read once however many the passes. */
    void *window;
    int64_t window_first, window_size;
    kv_row_output *output; /* asked now and then whether to go on; or NULL */
};

/* Start from all zeros, or with `first` set to skip ahead. */
typedef struct {
    int64_t first, count;
    const double *reals;     /* for float dtypes */
    const int64_t *integers; /* for the others */
} kv_row_block;

/* Prepares to read input k's rows. */
void kv_row_open(kv_row *row, const kv_operands *operands, int k, kv_row_output *output);
void kv_row_close(kv_row *row);
void kv_row_select(kv_row *row, int64_t number);

/* Moves to the next block, of at most KV_BLOCK. False at the end, or if the judge wants no more. */
bool kv_row_next(kv_row *row, kv_row_block *block);

/* Rises with the element at that position. NaN is the greatest, and all zeros are equal. */
int64_t kv_row_key(const kv_row *row, int64_t position);

/* The output's index for one of the row's results. */
int64_t kv_row_output_index(const kv_row *row, int64_t position);

/* Gives all of the row's results one value, such as NaN. */
void kv_row_output_all(const kv_row *row, kv_row_output *output, double value);

/* Gives them NaN, and has none of them judged. */
void kv_row_output_undefined(const kv_row *row, kv_row_output *output);

/* A first look at some floats. Start from kv_survey_none. */
typedef struct {
    double largest;   /* finite magnitude */
    double nonfinite; /* the sum of the NaNs and infinities */
    double quantum;   /* the largest power of two that divides every finite value */
} kv_survey;
extern const kv_survey kv_survey_none;

/* The value of a finite magnitude's lowest set bit, or infinity for 0. */
KV_INLINE double kv_quantum_of(double size) {
    uint64_t bits = kv_double_bits(size);
    double bit = size == kv_binade(size) ? size : size - kv_bits_double(bits & (bits - 1));
    return size > 0 ? bit : INFINITY;
}

void kv_survey_add(kv_survey *survey, const double *values, int64_t count);
kv_survey kv_row_survey(kv_row *row);
