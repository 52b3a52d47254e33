/* quantize, dequantize and quantized_matmul. Each format has its own tensors, and so its own three
 * ops, with names such as "dequantize:q4_0". The default format's have the bare names. */
#pragma once

#include "daemon/ops/quantised/formats.h"

/* The default format's ops, which the catalogue lists. NULL past the last. */
const kv_op *kv_quantised_at(size_t index);

/* NULL if there is no such op. */
const kv_op *kv_quantised_find(const char *name);

/* NULL for any other op. */
const kv_quantised_format *kv_format_of(const kv_op *op);

/* The op that does in another format what `op`, which has one, does. NULL if there is none. */
const kv_op *kv_op_in_format(const kv_op *op, const char *format, kv_error *error);
