/* A defined op's errors taken together, each in units of its spread: how far sound kernels usually
 * stray there. docs/derivations/calibration.md gives what real kernels reach. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Over very many independent errors. Fewer add a margin. */
#define KV_RMS_LIMIT 3.0
#define KV_BIAS_LIMIT 0.5

typedef struct {
    double rms, bias;
} kv_pooled_limits;

/* Start from all zeros. */
typedef struct {
    double count, squares, lean; /* `lean` sums the errors away from zero */
    kv_pooled_limits limits;
} kv_pooled;

/* Of two parts of one output. */
void kv_pooled_merge(kv_pooled *total, const kv_pooled *part);

double kv_pooled_rms(const kv_pooled *pool);
double kv_pooled_bias(const kv_pooled *pool);
bool kv_pooled_is_noisy(const kv_pooled *pool);

/* The larger of its two figures, as a share of that figure's limit. */
double kv_pooled_share(const kv_pooled *pool);

/* Counts a whole probe as one error, so that a plan's outputs can be pooled however small each is.
 */
void kv_pooled_add_probe(kv_pooled *plan, const kv_pooled *probe);

/* Appends which limit it misses. */
void kv_pooled_describe(const kv_pooled *pool, char *text, size_t size);
