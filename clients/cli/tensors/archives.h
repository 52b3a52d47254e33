/* Files that hold several tensors by name. `name` may be NULL where there is only one. */
#pragma once

#include "clients/cli/tensors/tensor_info.h"

#include <stdio.h>

/* By their contents, which headerless elements never mimic in full. */
bool kv_is_npz(const char *path);
bool kv_is_safetensors(const char *path);

/* Given the file's path, these fill in the rest. */
bool kv_npz_find(kv_tensor_file *file, const char *name, kv_error *error);
bool kv_safetensors_find(kv_tensor_file *file, const char *name, kv_error *error);

/* These write the member as a .npy file. */
bool kv_npz_extract(const kv_tensor_file *file, FILE *out, kv_error *error);
bool kv_safetensors_extract(const kv_tensor_file *file, FILE *out, kv_error *error);
