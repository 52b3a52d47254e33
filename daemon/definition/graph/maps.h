/* The elementwise functions of a graph. */
#pragma once

#include "daemon/ops/op.h"

/* How a sound kernel may get one wrong. */
typedef enum {
    KV_SELECTS, /* gives one of its operands, perhaps with another sign */
    KV_STEPS,   /* is exact, but jumps: near a jump, either side is right */
    KV_KINKS,   /* jumps from 0 to 1, and at the jump anything between is right */
    KV_WRAPS,   /* jumps, and rounds too */
    KV_ADDS,    /* errs by its operands' size, since a kernel may group a sum in another way */
    KV_SCALES,  /* errs by its result's size */
    KV_CURVES   /* errs as the catalogue's tolerance allows, and its operand may be scaled first */
} kv_map_kind;

typedef struct {
    int64_t count;
    const double *x[KV_MAX_OPERANDS];
    const double *r[KV_MAX_OPERANDS]; /* their radii, for `radius` */
    double *y;
    bool is_wide;         /* needs every digit of a double */
    const double *params; /* the function's */
} kv_map_block;

typedef struct {
    const char *name;
    kv_map_kind kind;

    /* Optional, for speed. Without the first, the catalogue's reference of that name serves;
     * without the second, the function is tried at the ends of its operands' ranges. */
    void (*compute)(const kv_map_block *block);
    void (*radius)(const kv_map_block *block, double *radius);
} kv_map;

/* A function, bound to what it works on. */
typedef struct {
    const kv_map *map;
    const kv_op *op; /* the catalogue's entry */
    int arity;
    kv_dtype operands, result;
    double params[2];
} kv_function;

/* Rounds to the function's result dtype, where a cast only may. */
extern const kv_map kv_quantising_map;

/* Whether the first operand is above the second; and at a tie the third, which is at most a half.
 */
extern const kv_map kv_kink_map;

/* `op` is an elementwise op of the catalogue. */
const kv_map *kv_map_of(const kv_op *op);

/* Gives NaN where the result is undefined, or overflows a double. */
void kv_function_apply(const kv_function *function, const kv_map_block *block);

/* How far the operands' radii can move the results, which `block` already has. */
void kv_function_spread(const kv_function *function, const kv_map_block *block, double *radius);
