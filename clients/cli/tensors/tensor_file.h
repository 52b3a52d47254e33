/* One tensor in a user's file: headerless, .npy, or a member of a .npz or safetensors file. */
#pragma once

#include "clients/cli/tensors/tensor_info.h"

/* `source` is FILE, or FILE:NAME for one of several tensors. Only headers are read. */
bool kv_tensor_file_open(kv_tensor_file *file, const char *source, kv_error *error);

/* The path of a file with that tensor alone, as the daemon takes it. It is good until the next
 * call. */
const char *kv_tensor_file_unpack(const kv_tensor_file *file, kv_error *error);

/* Writes its elements alone, little-endian and in row-major order. */
bool kv_tensor_file_write_raw(const kv_tensor_file *file, const char *path, kv_error *error);
