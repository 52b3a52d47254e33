/* One call to BLAS, on two packed panels of a product's factors. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int size[2], depth;    /* each panel's lines, and the terms in a line */
    bool is_transposed[2]; /* the panel is [term][line], not [line][term] */
    int64_t pitch;         /* between the result's rows */
    float *scratch;        /* room for both panels and the result */
} kv_panels;

/* What the result is for. All but the first may be worked out in float32, which is twice as fast.
 */
typedef enum {
    KV_AS_VALUES,
    KV_AS_NOISE, /* whose own size hides float32's errors */
    KV_AS_BOUND  /* from factors that aren't negative, and never too small */
} kv_product_use;

/* Gives `result` the product, or if `adds`, adds it. */
void kv_multiply(const kv_panels *panels, const double *a, const double *b, kv_product_use use,
                 bool adds, double *result);
