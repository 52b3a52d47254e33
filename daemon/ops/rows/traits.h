/* What the input generator and the probe plan know about a row op, and how its tensors divide into
 * rows. A row is the elements along the reduced axis. */
#pragma once

#include "daemon/ops/reference.h"

/* What a generated row holds. All but the first two belong to the class `special`. */
typedef enum {
    KV_ROW_TYPICAL, /* also ends a list of special rows */
    KV_ROW_WIDE,
    KV_ROW_OFFSET,     /* a large mean and a small spread */
    KV_ROW_SPIKE_LAST, /* the last element outweighs the rest */
    KV_ROW_SPIKE,      /* the first does, or any other */
    KV_ROW_NEGATIVE,
    KV_ROW_TIES, /* a few small whole numbers */
    KV_ROW_CONSTANT,
    KV_ROW_ZEROS, /* of both signs */
    KV_ROW_SMALL, /* with a mean square near a norm's eps */
    KV_ROW_SUBNORMAL,
    KV_ROW_EXTREME, /* the most negative finite values */
    KV_ROW_MASKED,  /* -inf in a leading stretch and here and there */
    KV_ROW_NAN,     /* from here on, one value settles the result */
    KV_ROW_INFINITY,
    KV_ROW_OPPOSED, /* both infinities */
    KV_ROW_ALL_MASKED
} kv_row_pattern;

/* An op's special rows, the most telling first: an input of few rows gets only those. */
enum { KV_MAX_ROW_PATTERNS = 14 };
typedef kv_row_pattern kv_row_patterns[KV_MAX_ROW_PATTERNS];

typedef enum {
    KV_ROWS_REDUCED,    /* one result per row, along `axis` */
    KV_ROWS_SCANNED,    /* one result per element, along `axis` */
    KV_ROWS_WEIGHED,    /* the same, though many kernels offer only the last axis */
    KV_ROWS_NORMALISED, /* one result per element, along the last axis, with optional weights */
    KV_ROWS_MULTIPLIED  /* the first input's rows by the second's columns */
} kv_row_form;

typedef struct kv_row kv_row;
typedef struct kv_row_output kv_row_output;
typedef struct kv_row_memo kv_row_memo;

/* A released generator version pins every field down to `special`. */
typedef struct kv_row_traits {
    kv_row_form form;
    double typical; /* everyday values lie within this of zero */
    int degree;     /* 1 if it sums elements, 2 if squares or products, else 0 */
    bool grows;     /* the result is as large as that sum, so it must fit the dtype */
    bool mirrored;  /* it seeks the least element, so rows are negated */
    const kv_row_pattern *special; /* a kv_row_patterns */

    bool exact_on_integers; /* small whole numbers give one result in any order */

    /* Not for matmul. A row's results, and the one at `position` (the last, for a reduction) into a
     * number of KV_UNROUNDED_BITS. */
    void (*screen)(kv_row *row, kv_row_output *output);
    void (*exact)(kv_row *row, int64_t position, kv_row_memo *memo, mpfr_t result);
} kv_row_traits;

/* A tensor seen as [count / inner, length, inner]. */
typedef struct {
    int axis;
    int64_t count, length, inner;
} kv_rows;

/* Input k's rows, in a spec whose shapes have been checked. */
kv_rows kv_rows_of(const kv_spec *spec, int k);

/* The row of input k that an output element comes from. */
int64_t kv_row_behind(const kv_spec *spec, int k, int64_t output_index);

/* Outputs whose rows behind them are `row`, `row + slope` and so on. */
typedef struct {
    int64_t row, slope, count;
} kv_row_run;

/* The longest run that is quick to find, among the outputs first + i * step. */
kv_row_run kv_row_run_behind(const kv_spec *spec, int k, const kv_rows *rows, int64_t first,
                             int64_t step);

/* The type that sound kernels accumulate in. */
kv_dtype kv_accumulator_of(kv_dtype dtype);
