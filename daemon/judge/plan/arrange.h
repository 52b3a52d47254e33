/* The layouts that probes give their tensors. */
#pragma once

#include "daemon/model/spec.h"

typedef enum {
    KV_PACKED,
    KV_TRANSPOSED, /* the axes in another order */
    KV_STRIDED,    /* every other element */
    KV_PADDED,     /* the corner of a larger tile */
    KV_MISALIGNED, /* one element past an aligned address */
    KV_EXPANDED,   /* an input with a stride of 0 */
    KV_DEGENERATE, /* packed, with odd strides on the axes of length 1 */
    KV_NEW_AXES,   /* packed, with a stride of 0 on those axes */
    KV_SPREAD      /* the last element lies past 2^31 */
} kv_arrangement;

/* Lays out a tensor that has its shape. Where an arrangement has variants, `turn` picks one. */
void kv_arrange(kv_tensor_spec *tensor, kv_arrangement arrangement, int turn);
