#include "daemon/base/arena.h"

#include "daemon/base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 16 << 10 };

struct kv_arena_page {
    struct kv_arena_page *older;
    _Alignas(max_align_t) char bytes[];
};

void *kv_arena_allocate(kv_arena *arena, size_t count, size_t size) {
    size_t bytes = (count * size / sizeof(max_align_t) + 1) * sizeof(max_align_t);
    if (bytes > arena->left) {
        arena->left = bytes > PAGE_BYTES ? bytes : PAGE_BYTES;
        struct kv_arena_page *page = kv_allocate(1, sizeof *page + arena->left);
        page->older = arena->pages;
        arena->pages = page;
    }
    arena->left -= bytes;
    return arena->pages->bytes + arena->left;
}

char *kv_arena_text(kv_arena *arena, const char *text, size_t length) {
    return memcpy(kv_arena_allocate(arena, length + 1, 1), text, length);
}

void kv_arena_free(kv_arena *arena) {
    for (struct kv_arena_page *page = arena->pages, *older; page; page = older) {
        older = page->older;
        free(page);
    }
    *arena = (kv_arena){0};
}
