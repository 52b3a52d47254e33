/* OpenBLAS, with no threads of its own, and kernels that suit the processor. */
#pragma once

#include <cblas.h>
#include <stdbool.h>
#include <stdint.h>

/* Call this before any product. On the first call it tests the library, since some of its versions
 * give wrong products on processors that are newer than they are. */
bool kv_blas_is_sound(void);

/* The first aligned place in scratch that has KV_LINE_DOUBLES to spare. aligned_alloc would leave
 * gaps in the heap, so that a block as large seldom fits where the last one was. */
enum { KV_LINE_DOUBLES = 8 };
static inline double *kv_next_cache_line(double *scratch) {
    return scratch + -((uintptr_t)scratch / sizeof *scratch) % KV_LINE_DOUBLES;
}

#define KV_UNSOUND_BLAS                                                                            \
    "OpenBLAS multiplies wrongly on this processor; upgrade it, or start kevald with "             \
    "OPENBLAS_CORETYPE=Haswell"
