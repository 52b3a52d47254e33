/* What is known of a tensor in a file, and what the readers of each format share. */
#pragma once

#include "daemon/base/error.h"
#include "kernels/tensor/dtype.h"
#include "kernels/tensor/layout.h"

#include <jansson.h>
#include <limits.h>

typedef enum { KV_HEADERLESS, KV_NPY, KV_NPZ, KV_SAFETENSORS } kv_file_format;

typedef struct {
    char path[PATH_MAX];
    kv_file_format format;

    /* What its header says. NumPy has no bfloat16 or 8-bit floats, so those may have no dtype. */
    kv_dtype dtype;
    kv_shape shape;
    size_t item_size;

    uint64_t place; /* a .npz member's index, or where a safetensors member starts */
    uint64_t bytes; /* of the member, or else of the file */
} kv_tensor_file;

/* Enough of a .npy file's start to hold any header that kevald reads. */
enum { KV_NPY_START = 4200 };

/* From the start of a .npy file whose whole size is `file->bytes`. */
bool kv_read_npy_header(kv_tensor_file *file, const void *start, kv_error *error);

/* The member of that name or, with none, the only one. An error lists the names. */
json_t *kv_choose_tensor(json_t *members, const char *name, kv_error *error);
