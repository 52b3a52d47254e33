#include "daemon/runner/regions.h"

#include <sys/mman.h>
#include <unistd.h>

/* Wide enough that a stray row or tile still lands on a guard. It costs address space only. */
enum { GUARD_BYTES = 16 << 20 };

/* A guard, the buffer, and a guard. What lies past `open_bytes` in the buffer is a guard too. */
typedef struct {
    char *base;
    uint64_t buffer_bytes, open_bytes;
} window;

static window windows[KV_RUNNER_REGIONS];

static bool map_buffer(window *view, int fd, uint64_t bytes) {
    if (view->base)
        munmap(view->base - GUARD_BYTES, view->buffer_bytes + 2 * GUARD_BYTES);
    *view = (window){0};
    char *start =
        mmap(NULL, bytes + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return false;
    *view = (window){start + GUARD_BYTES, bytes, bytes};

    /* Populated now, or the kernel's time would include the page faults. */
    int flags = MAP_SHARED | MAP_FIXED | MAP_POPULATE;
    return mmap(view->base, bytes, PROT_READ | PROT_WRITE, flags, fd, 0) != MAP_FAILED &&
           close(fd) == 0;
}

static bool move_guard(window *view, uint64_t bytes) {
    uint64_t before = view->open_bytes;
    view->open_bytes = bytes;
    if (bytes > before)
        return mprotect(view->base + before, bytes - before, PROT_READ | PROT_WRITE) == 0;
    return bytes == before || mprotect(view->base + bytes, before - bytes, PROT_NONE) == 0;
}

bool kv_regions_update(const kv_runner_region *regions, const kv_runner_buffers *buffers) {
    const int *fd = buffers->fds;
    for (int i = 0; i < KV_RUNNER_REGIONS; i++) {
        if (regions[i].new_buffer_bytes &&
            !map_buffer(&windows[i], *fd++, regions[i].new_buffer_bytes))
            return false;
        if (!move_guard(&windows[i], regions[i].bytes))
            return false;
    }
    return true;
}

void kv_regions_close(int region) {
    move_guard(&windows[region], 0);
}

bool kv_regions_is_closed(int region) {
    return windows[region].open_bytes == 0;
}

char *kv_regions_base(int region) {
    return windows[region].base;
}

int kv_regions_find_guard(uintptr_t address) {
    for (int i = 0; i < KV_RUNNER_REGIONS; i++) {
        const window *view = &windows[i];
        int64_t offset = (int64_t)(address - (uintptr_t)view->base);
        bool before = offset < 0 && offset >= -GUARD_BYTES;
        bool after = offset >= (int64_t)view->open_bytes &&
                     offset < (int64_t)view->buffer_bytes + GUARD_BYTES;
        if (view->base && (before || after))
            return i;
    }
    return -1;
}
