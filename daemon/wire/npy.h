/* NumPy's .npy files. bfloat16 and the 8-bit floats are raw 2- and 1-byte items. */
#pragma once

#include "daemon/base/error.h"
#include "kernels/tensor/view.h"

enum { KV_NPY_MAX_HEADER = 4096 };

/* Whether bytes start as a .npy file does. */
bool kv_npy_has_magic(const void *bytes, uint64_t size);

/* What comes before a tensor's elements, packed little-endian in row-major order. */
typedef struct {
    size_t size;
    char bytes[256];
} kv_npy_prefix;
kv_npy_prefix kv_npy_header(kv_dtype dtype, const kv_shape *shape);

typedef struct {
    kv_dtype dtype; /* KV_NO_DTYPE for raw items */
    size_t item_size;
    kv_shape shape;
    bool fortran_order, big_endian;
    uint64_t data_offset;
} kv_npy_info;

/* Reads the header of a whole file, versions 1 to 3, and checks the file's size against it. */
bool kv_npy_inspect(const void *file, uint64_t size, kv_npy_info *info, kv_error *error);

/* Copies a whole file's elements into a view, leaving its padding alone. An error says how the
 * file's dtype or shape differs from the view's. */
bool kv_npy_load(const void *file, uint64_t size, const kv_view *view, kv_error *error);
