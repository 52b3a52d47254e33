/* What the input generator and the planner know about an op that works along rows. */
#pragma once

#include "daemon/ops/op.h"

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

/* A released generator version pins all but the last. */
struct kv_row_inputs {
    double typical;   /* everyday values lie within this of zero */
    int degree;       /* 1 if it sums elements, 2 if squares or products, else 0 */
    bool grows;       /* the result is as large as that sum, so it must fit the dtype */
    bool mirrored;    /* it seeks the least element, so rows are negated */
    bool has_weights; /* its later inputs are, and hold everyday values */
    const kv_row_pattern *special; /* a kv_row_patterns */

    bool exact_on_integers; /* small whole numbers give one result in any order */
};
