/* The functions of one row. */
#pragma once

#include "daemon/definition/evaluate/pass.h"

typedef struct {
    const kv_work *work;
    int64_t number, length, result_count;
    const double *x, *r; /* `r` is NULL for all zeros, and in a draw */
    double *y, *radii;   /* `radii` is NULL unless they are wanted */
} kv_line;

typedef void kv_line_function(const kv_line *line);

/* sums.c */
kv_line_function kv_line_sum, kv_line_scatter, kv_line_product, kv_line_softmax,
    kv_line_running_sum, kv_line_running_product;

/* order.c */
kv_line_function kv_line_maximum, kv_line_greatest, kv_line_greatest_at;
enum { KV_ORDER_BYTES = 40 }; /* for each element of a row that is sorted */
