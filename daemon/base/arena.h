/* Many small allocations that end together. Start from all zeros. */
#pragma once

#include <stddef.h>

typedef struct {
    struct kv_arena_page *pages;
    size_t left; /* in the newest page */
} kv_arena;

/* Zeroed. */
void *kv_arena_allocate(kv_arena *arena, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* The first `length` bytes, as a string. */
char *kv_arena_text(kv_arena *arena, const char *text, size_t length);

void kv_arena_free(kv_arena *arena);
