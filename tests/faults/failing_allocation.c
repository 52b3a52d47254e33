/* Preloaded: one allocation fails. It can't be used beside a sanitizer's allocator. */
#include "tests/faults/countdown.h"

#include <errno.h>
#include <stddef.h>

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *memory, size_t size) __asm__("__libc_realloc");

static void *refuse(void) {
    errno = ENOMEM;
    return NULL;
}

void *malloc(size_t size) {
    return kv_should_fail() ? refuse() : glibc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return kv_should_fail() ? refuse() : glibc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    return kv_should_fail() ? refuse() : glibc_realloc(memory, size);
}
