/* Every kernel on 64-bit lanes. Compiled per instruction set. */
#define KV_LANE_BITS 64
#include "kernels/builtin/ops/tables.h"
