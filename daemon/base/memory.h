/* Allocation for bookkeeping. Running out ends the process, which loses nothing: accepted jobs are
 * on disk and rerun. Memory that grows with a tensor is admitted first, and checked instead. */
#pragma once

#include <stddef.h>

/* What a library allocated. */
void *kv_required(void *memory) __attribute__((returns_nonnull));

/* Zeroed. Release with free. */
void *kv_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *kv_reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *kv_duplicate(const char *text) __attribute__((returns_nonnull));

/* A new string, as printf would write it. */
char *kv_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
