/* Every kernel on 32-bit lanes. Compiled per instruction set. */
#define KV_LANE_BITS 32
#include "kernels/builtin/ops/tables.h"
