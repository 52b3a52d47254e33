#pragma once

#include <stddef.h>

/* Puts that memory out of every core's caches, on x86-64 and aarch64. */
void kv_caches_evict(const void *memory, size_t bytes);
