/* The elementwise functions that quantised formats are written in. None of them errs. */
#pragma once

#include "daemon/definition/graph/maps.h"

/* A small number format, such as "e2m1". */
typedef struct {
    const char *name;
    int bits, mantissa_bits;
    double min_normal; /* for an integer, beyond its range */
    double low, high;
    bool saturates; /* else a value beyond it is undefined */
    kv_dtype fits;
} kv_element_kind;

/* Ends with a NULL name. A function's first param is a place in it. */
extern const kv_element_kind kv_element_kinds[];

/* The second param of a rounding. */
typedef enum { KV_TO_NEAREST, KV_DOWN, KV_UP, KV_DIRECTION_END } kv_direction;

extern const kv_map kv_bit_field_map, kv_from_bits_map, kv_to_bits_map;

/* a * b + c, correctly rounded to float32. */
extern const kv_map kv_multiply_add_map;

/* Rounds the first operand. It gives the second instead, if a sound kernel could have rounded to
 * that, or if the third says that any value will do. */
extern const kv_map kv_rounding_map;
