#pragma once

#include <stddef.h>

/* Rising. None may be NaN. */
void kv_sort_reals(double *values, size_t count);
