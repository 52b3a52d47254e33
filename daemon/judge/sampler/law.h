/* The distribution of what a sound kernel stores: the op's, rounded to the dtype, with allowances
 * for float32 arithmetic and 24-bit uniforms.
 *
 * Tests work on keys: integers in the order of the values, with neighbouring values one apart, so
 * that one code serves every dtype. No key is INT64_MIN or INT64_MAX. */
#pragma once

#include "daemon/ops/samplers/sampler.h"
#include "daemon/stats/counts.h"

typedef struct {
    const kv_sampler *sampler;
    kv_dtype dtype;
    kv_number params[KV_MAX_PARAMS];
    kv_support support;
    int64_t first, last; /* the support's keys, with infinities where it has no end */
    int64_t infinity;    /* its key; those of a larger magnitude are NaN */
    int64_t origin;      /* the integer whose key is 0 */
    double allowance;    /* the error allowed in any probability */
    bool truncates;      /* for diagnosis: draws are rounded toward zero, as no sound kernel does */
} kv_law;

/* For parameters that the op accepts. */
kv_law kv_law_make(const kv_sampler *sampler, kv_dtype dtype, const kv_number *params);

/* `count` is at most KV_BLOCK. For a discrete law, a fraction gets a key below the support. */
void kv_law_keys(const kv_law *law, const void *packed, int64_t count, int64_t *keys);
kv_number kv_law_value(const kv_law *law, int64_t key);
kv_number_text kv_law_format(const kv_law *law, int64_t key);

/* The chance of a key above `key` or, if not `upper`, at or below it: for a perfect kernel, and
 * the bounds for any sound one. */
double kv_law_nominal_tail(const kv_law *law, int64_t key, bool upper);
kv_chance kv_law_tail(const kv_law *law, int64_t key, bool upper);

/* The most that a sound kernel's chance of this one key can be. */
double kv_law_atom(const kv_law *law, int64_t key);

/* The chance at or below the key's value, with no rounding and no allowance. */
double kv_law_unrounded(const kv_law *law, int64_t key);

/* The support's first key with at least `chance` at or below it or, if `upper`, at most `chance`
 * above it. */
int64_t kv_law_quantile(const kv_law *law, double chance, bool upper);

/* The chance that two sound draws are equal, roughly and from above. */
double kv_law_collision(const kv_law *law);

/* Whether rounding moves a KS statistic of n draws too little to matter. */
bool kv_law_is_smooth(const kv_law *law, int64_t n);

/* No sound kernel draws from so far out in an unbounded tail. */
extern const double kv_impossible_chance;
