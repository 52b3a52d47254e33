/* sort and topk. Vectors do little for them, so one copy serves every instruction set and width. */
#pragma once

#include "kernels/builtin/kernel.h"

extern const kv_kernel kv_sort_kernels[];
