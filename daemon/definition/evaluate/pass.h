/* One pass over a graph, in float64. The exact pass gives each element's value, and the radius that
 * a sound kernel stays within. A draw gives the values of one imagined sound kernel instead.
 * docs/derivations/tolerances.md has the reasons. NaN marks an element that is undefined. */
#pragma once

#include "daemon/base/executor.h"
#include "daemon/definition/graph/graph.h"
#include "kernels/tensor/bits.h"
#include "kernels/tensor/view.h"

enum { KV_EXACT_PASS = -1, KV_PASS_CHUNK = 1 << 15 };

/* What a job lets a kernel compute in. */
typedef struct {
    kv_dtype factors;     /* of a product */
    kv_dtype accumulator; /* float32, unless a diagnosis asks what another would give */
    kv_tolerance tolerance;
} kv_precision;

typedef struct {
    double *values; /* NULL if the node is fused */
    double *radii;  /* NULL for all zeros, and in a draw */
} kv_cells;

typedef struct kv_work kv_work;

typedef struct {
    const kv_graph *graph;
    const kv_view *inputs; /* coalesced */
    const kv_precision *precision;
    kv_executor *executor;
    uint64_t seed;
    int draw;
    bool has_limits; /* else there are only values */
    kv_cells *exact; /* each node's, for as long as a later node needs them */
    double **drawn;  /* each noisy node's values in this draw */
    kv_work *works;  /* each node's part in this pass, once its turn has come */
} kv_pass;

/* Rounding to one dtype. */
typedef struct {
    bool applies;
    double unit, tiny; /* its relative and absolute error, at most */
    double least;     /* the smallest value above 0, which two roundings may reach from far below */
    double subnormal; /* below this, `tiny` is what counts */
    double whole;     /* whole numbers up to this are exact */
    double splitter, scale; /* these place a draw's grid */
} kv_rounding;

/* A node's part in a pass. */
struct kv_work {
    const kv_pass *pass;
    const kv_node *node;
    kv_cells out, args[KV_MAX_OPERANDS];
    kv_strided views[KV_MAX_OPERANDS]; /* the args', coalesced */
    bool is_draw, has_radii;
    uint32_t salt;
    double unit;               /* the relative error of one operation */
    double sum_unit;           /* and of one addition in a long sum */
    double relative, absolute; /* a map's own error, at most */
    kv_rounding rounding;
};

kv_work kv_work_of(const kv_pass *pass, int node);
kv_rounding kv_rounding_of(const kv_work *work, kv_dtype dtype, uint32_t salt);

/* Widens the radii by a rounding or, in a draw, makes one. */
void kv_round(const kv_work *work, const kv_rounding *rounding, double *values, double *radii,
              int64_t count);

/* The last step for any of a node's elements: overflow, wrapping and the rounding to its dtype. */
void kv_settle_cells(const kv_work *work, kv_cells cells, int64_t count);
void kv_settle(const kv_work *work, int64_t first, int64_t count);

/* The error of a sum of that many terms in any usual order, as a share of their size: its bound, or
 * in a draw the reach of its noise. */
double kv_sum_share(const kv_work *work, double terms);

KV_INLINE kv_cells kv_cells_from(kv_cells cells, int64_t first) {
    return (kv_cells){cells.values + first, cells.radii ? cells.radii + first : NULL};
}

/* Even from -1 to 1, and unrelated from one index or salt to the next. */
KV_INLINE double kv_noise(uint32_t salt, int64_t index) {
    uint32_t word = (uint32_t)index * 0x9e3779b1U + salt;
    word = (word ^ word >> 15) * 0x85ebca77U;
    word = (word ^ word >> 13) * 0xc2b2ae3dU;
    return (int32_t)word * 0x1p-31;
}

/* Calls `function` on chunks that cover `count` items, `size` at a time. False if cancelled. */
typedef void kv_range_function(const void *context, int64_t first, int64_t end);
bool kv_run_ranges(const kv_pass *pass, int64_t count, int64_t size, kv_range_function *function,
                   const void *context);
