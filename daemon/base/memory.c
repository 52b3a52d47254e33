#include "daemon/base/memory.h"

#include "daemon/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *kv_required(void *memory) {
    if (!memory) {
        kv_log("out of memory");
        abort();
    }
    return memory;
}

void *kv_allocate(size_t count, size_t size) {
    return kv_required(calloc(count ? count : 1, size));
}

void *kv_reallocate(void *memory, size_t count, size_t size) {
    return kv_required(reallocarray(memory, count ? count : 1, size));
}

char *kv_duplicate(const char *text) {
    return kv_required(strdup(text));
}

char *kv_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return kv_required(length < 0 ? NULL : text);
}

void *kv_copy(const void *items, size_t count, size_t size) {
    return items ? memcpy(kv_reallocate(NULL, count, size), items, count * size) : NULL;
}

void kv_retain(kv_counted *counted) {
    if (counted)
        counted->users++;
}

void kv_release(kv_counted *counted) {
    if (counted && --counted->users == 0)
        counted->destroy(counted);
}
