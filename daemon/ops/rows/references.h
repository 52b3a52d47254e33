/* The functions behind the row ops' catalogue entries. */
#pragma once

#include "daemon/ops/rows/traits.h"

/* walk.c: a kv_row_op's functions, for any op whose traits have `screen` and `exact`. */
int64_t kv_rows_count_chunks(const kv_spec *spec);
void kv_rows_reference(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink);
void kv_rows_exact(const kv_operands *operands, int64_t index, mpfr_t result);

/* Parts of a kv_row_op's initialiser: those functions, and the tolerance of an op that rounds. */
#define KV_ROW_BY_ROW                                                                              \
    .reduced_length = kv_rows_length, .count_chunks = kv_rows_count_chunks,                        \
    .reference = kv_rows_reference, .exact = kv_rows_exact
#define KV_BOUNDED .ulp = 1, .has_bound = true

/* The first parameter of an op that works along any axis. */
#define KV_AXIS_PARAM                                                                              \
    { "axis", "dim", KV_PARAM_INTEGER, -1, "The axis to work along; negative counts from the last" }

typedef void kv_row_screen(kv_row *row, kv_row_output *output);
typedef void kv_row_exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result);

/* sums.c */
kv_row_screen kv_sum_screen, kv_cumsum_screen;
kv_row_exact kv_sum_exact;

/* moments.c */
kv_row_screen kv_mean_screen, kv_var_screen;
kv_row_exact kv_mean_exact, kv_var_exact;
bool kv_var_accepts(const kv_operands *operands, int64_t index, kv_number actual);

/* extremes.c */
kv_row_screen kv_extreme_screen, kv_argmax_screen;
kv_row_exact kv_extreme_exact;
bool kv_argmax_accepts(const kv_operands *operands, int64_t index, kv_number actual);

/* softmax.c */
kv_row_screen kv_softmax_screen, kv_log_softmax_screen;
kv_row_exact kv_softmax_exact, kv_log_softmax_exact;

/* norms.c */
kv_row_screen kv_layer_norm_screen, kv_rms_norm_screen;
kv_row_exact kv_layer_norm_exact, kv_rms_norm_exact;

/* matmul.c */
int64_t kv_matmul_count_chunks(const kv_spec *spec);
void kv_matmul_reference(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink);
void kv_matmul_exact(const kv_operands *operands, int64_t index, mpfr_t result);
