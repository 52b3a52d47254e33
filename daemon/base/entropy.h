#pragma once

#include <stdint.h>

/* 64 bits from the kernel, which nobody can guess. */
uint64_t kv_entropy(void);
