/* A job whose tensors lie in the user's files. */
#pragma once

#include "clients/cli/http.h"
#include "clients/cli/tensors/tensor_file.h"

/* Adds to a spec what it leaves unsaid and the files' headers say, and marks the inputs as uploads.
 * `files` has the lists "input", "golden" and "output", as a command's options do. An output that
 * can't be read is left for its upload to complain of. */
void kv_describe_files(json_t *spec, const json_t *files, kv_server *server);

/* Whether the file, as input k of a spec that has its dtypes, holds a single element. */
bool kv_is_one_element(const json_t *spec, size_t k, const kv_tensor_file *file);
