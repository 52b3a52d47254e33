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

/* A copy of an array, or NULL for none. */
void *kv_copy(const void *items, size_t count, size_t size);

/* A new string, as printf would write it. */
char *kv_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* The start of something that several threads share, and that ends with its last user. */
typedef struct kv_counted kv_counted;
struct kv_counted {
    _Atomic int users;
    void (*destroy)(kv_counted *self);
};

/* Each takes NULL too. */
void kv_retain(kv_counted *counted);
void kv_release(kv_counted *counted);
