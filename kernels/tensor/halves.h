/* float16 to and from float with x86's own instructions, which compilers don't find. Each converts
 * as many leading elements as it can, perhaps none, and returns how many. */
#pragma once

#include <stdint.h>

int64_t kv_widen_halves(const void *packed, int64_t count, float *floats);
int64_t kv_narrow_halves(const float *floats, int64_t count, void *packed);
