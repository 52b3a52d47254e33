/* The quantised formats: their packed tensors, and the steps that read and write those. */
#pragma once

#include "daemon/ops/op.h"

enum { KV_MAX_PACKED = 3 };

/* Each text is steps separated by ";". */
typedef struct {
    const char *name, *aliases, *meaning;
    int block; /* k is a multiple of it */

    /* The values are [n, k], or [k, n] if transposed. A quantiser writes the first `written`
     * tensors and is given the rest. */
    kv_tensor_info tensors[KV_MAX_PACKED];
    int written;
    bool is_transposed;
    kv_param_info quantiser_param;

    const char *constants;
    const char *read;   /* from the tensors to their codes and scales, as numbers */
    const char *decode; /* from those to y */
    const char *choose; /* from x to the codes and scales, given the kernel's as `read` has them */
    const char *write;  /* from those to the tensors */

    /* In a matmul, x is plain unless one of these is set. */
    const char *x_format;   /* it comes packed, in that format */
    const char *x_rounding; /* or the kernel quantises it, by these steps */

    /* For a format with offsets: from what `read` gives to two `terms` of [n, k], whose sum is the
     * values. A matmul may add those up apart, and so errs by their size even where they cancel. */
    const char *split;

    /* Where a block of bytes starts with its float16 scales. */
    struct {
        int bytes, count;
        bool are_signed;
        int exponents[2]; /* of each, at the least, in real weights */
    } embedded_scales;

    bool zeros_are_less_one;
} kv_quantised_format;

/* Ends with a NULL name. The first is the default. */
extern const kv_quantised_format kv_formats[];

/* By name or alias. NULL if unknown. */
const kv_quantised_format *kv_format_find(const char *name);
