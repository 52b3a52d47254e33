/* PyTorch's rules for the dtype in which an op on two different dtypes runs. */
#pragma once

#include "kernels/tensor/dtype.h"

/* As torch.promote_types. KV_NO_DTYPE where PyTorch refuses: a float8 with any other dtype, and
 * uint16, uint32 or uint64 with any other but a float. */
kv_dtype kv_dtype_promote(kv_dtype a, kv_dtype b);

/* As torch.result_type of two tensors. Beside a tensor with axes, a 0-d one counts only if it is of
 * a higher kind: a float beside integers, or any number beside bools. */
kv_dtype kv_dtype_promote_operands(kv_dtype a, int rank_a, kv_dtype b, int rank_b);
