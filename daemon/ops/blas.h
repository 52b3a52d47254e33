/* OpenBLAS, with no threads of its own, and kernels that suit the processor. */
#pragma once

#include <cblas.h>
#include <stdbool.h>

/* Call this before any product. On the first call it tests the library, since some of its versions
 * give wrong products on processors that are newer than they are. */
bool kv_blas_is_sound(void);

#define KV_UNSOUND_BLAS                                                                            \
    "OpenBLAS multiplies wrongly on this processor; upgrade it, or start kevald with "             \
    "OPENBLAS_CORETYPE=Haswell"
