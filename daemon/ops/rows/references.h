/* The references behind the row ops' catalogue entries. */
#pragma once

#include "daemon/ops/rows/inputs.h"
#include "daemon/ops/rows/rows.h"

/* walk.c: a kv_reference's functions, for any that has `screen_row`. */
int64_t kv_rows_count_chunks(const kv_operands *operands);
void kv_rows_read(const kv_operands *operands, int64_t chunk, kv_reference_sink *sink);
void kv_rows_exact(const kv_operands *operands, int64_t index, const kv_number *inputs,
                   mpfr_t result);

/* Parts of a kv_reference's initialiser: for one that picks elements, and one that computes. */
#define KV_PICKED_BY(screen)                                                                       \
    .count_chunks = kv_rows_count_chunks, .read = kv_rows_read, .screen_row = (screen)
#define KV_COMPUTED_BY(screen, exactly)                                                            \
    KV_PICKED_BY(screen), .exact = kv_rows_exact, .exact_in_row = (exactly)
#define KV_BOUNDED .ulp = 1, .has_bound = true

/* Parts of a kv_signature's initialiser. */
#define KV_ONE_ROW_INPUT KV_TENSORS(1, {"x", .shape = "batch... n?"})
#define KV_ALONG_N .along = "n", .usual_rank = 2

/* The first parameter of an op that works along any axis. */
#define KV_AXIS_PARAM                                                                              \
    {                                                                                              \
        "axis", "dim", KV_PARAM_INTEGER, -1,                                                       \
            .meaning = "The axis to work along; negative counts from the last"                     \
    }

/* sums.c */
extern const kv_reference kv_sum_reference, kv_cumsum_reference;
void kv_sum_exact(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result);

/* moments.c. A running mean is one that comes with the variance. */
extern const kv_reference kv_mean_reference, kv_running_mean_reference, kv_var_reference;

/* extremes.c. Only argmax must give the first of several equal elements. */
extern const kv_reference kv_greatest_reference, kv_least_reference, kv_argmax_reference,
    kv_greatest_at_reference, kv_least_at_reference;

/* order.c, for both outputs of topk and sort. */
extern const kv_reference kv_order_reference;

/* softmax.c */
extern const kv_reference kv_softmax_reference, kv_log_softmax_reference;

/* norms.c */
extern const kv_reference kv_norm_reference, kv_rstd_reference;

/* matmul.c */
extern const kv_reference kv_matmul_reference;

/* Each ends with a NULL name. */
extern const kv_op kv_reduction_ops[], kv_ranking_ops[], kv_normalisation_ops[], kv_matrix_ops[];
