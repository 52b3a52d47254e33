#include "daemon/backend/buffers.h"

#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_BUFFER = 64 << 10,
    HUGE_PAGE = 2 << 20,
    IDLE_LIMIT = 256 << 20,
    SLACK_WHEN_GROWING = 16 << 20 /* in idle banks, and again in the growing one */
};

struct kv_bank_pool {
    pthread_mutex_t lock;
    kv_bank *idle; /* most recently used first */
    _Atomic uint64_t serial;
};

static uint64_t round_up(uint64_t bytes, uint64_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

static uint64_t buffer_size(uint64_t bytes) {
    uint64_t size = SMALLEST_BUFFER;
    while (size < bytes && size < HUGE_PAGE)
        size *= 2;
    return size >= bytes ? size : round_up(bytes, HUGE_PAGE);
}

/* Sealed, or a plugin could shrink it and so end the daemon with SIGBUS. */
static int create_shared_file(uint64_t bytes) {
    int fd = memfd_create("keval-tensor", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (ftruncate(fd, (off_t)bytes) != 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool map_buffer(kv_buffer *buffer, uint64_t bytes, bool shared, uint64_t serial) {
    int fd = shared ? create_shared_file(bytes) : -1;
    if (shared && fd < 0)
        return false;
    int flags = shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (base == MAP_FAILED) {
        if (shared)
            close(fd);
        return false;
    }
    madvise(base, bytes, MADV_DONTFORK);
    if (bytes >= HUGE_PAGE)
        madvise(base, bytes, MADV_HUGEPAGE);
    *buffer = (kv_buffer){base, bytes, fd, serial};
    return true;
}

static void unmap_buffer(kv_buffer *buffer) {
    if (!buffer->bytes)
        return;
    if (buffer->fd >= 0) {
        madvise(buffer->base, buffer->bytes, MADV_REMOVE); /* an idle runner still maps it */
        close(buffer->fd);
    }
    munmap(buffer->base, buffer->bytes);
    *buffer = (kv_buffer){0};
}

void kv_bank_empty(kv_bank *bank) {
    for (int i = 0; i < KV_MAX_REGIONS; i++)
        unmap_buffer(&bank->buffers[i]);
}

static uint64_t bank_bytes(const kv_bank *bank) {
    uint64_t bytes = 0;
    for (int i = 0; i < KV_MAX_REGIONS; i++)
        bytes += bank->buffers[i].bytes;
    return bytes;
}

/* Keeps the most recently used banks that fit the limit. The rest are unmapped outside the lock. */
static void trim_idle(kv_bank_pool *pool, uint64_t limit) {
    kv_bank *evicted = NULL;
    pthread_mutex_lock(&pool->lock);
    for (kv_bank **link = &pool->idle, *bank; (bank = *link);) {
        uint64_t bytes = bank_bytes(bank);
        if (bytes && bytes <= limit) {
            limit -= bytes;
            link = &bank->next;
        } else {
            *link = bank->next;
            bank->next = evicted;
            evicted = bank;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    for (kv_bank *bank; (bank = evicted); free(bank)) {
        evicted = bank->next;
        kv_bank_empty(bank);
    }
}

kv_bank_pool *kv_bank_pool_new(void) {
    kv_bank_pool *pool = kv_allocate(1, sizeof *pool);
    pthread_mutex_init(&pool->lock, NULL);
    return pool;
}

void kv_bank_pool_free(kv_bank_pool *pool) {
    trim_idle(pool, 0);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

/* Bytes to map anew weigh far more than bytes left unused. */
static uint64_t misfit(const kv_bank *bank, const uint64_t *bytes, int count) {
    uint64_t missing = 0;
    for (int i = 0; i < count; i++)
        missing += bank->buffers[i].bytes < bytes[i] ? buffer_size(bytes[i]) : 0;
    return missing + bank_bytes(bank) / 4096;
}

kv_bank *kv_bank_take(kv_bank_pool *pool, const void *sharer, const uint64_t *bytes, int count) {
    kv_bank **best = NULL, *bank = NULL;
    pthread_mutex_lock(&pool->lock);
    for (kv_bank **link = &pool->idle; *link; link = &(*link)->next)
        if ((*link)->sharer == sharer &&
            (!best || misfit(*link, bytes, count) < misfit(*best, bytes, count)))
            best = link;
    if (best) {
        bank = *best;
        *best = bank->next;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!bank)
        bank = kv_allocate(1, sizeof *bank);
    bank->sharer = sharer;
    return bank;
}

/* Before the peak rises, gives up what is too small and most of what is unused. */
static void make_room(kv_bank_pool *pool, kv_bank *bank) {
    uint64_t slack = SLACK_WHEN_GROWING, needed = 0;
    for (int i = 0; i < KV_MAX_REGIONS; i++) {
        kv_buffer *buffer = &bank->buffers[i];
        needed += bank->used[i];
        if (buffer->bytes >= bank->used[i] && buffer->bytes - bank->used[i] <= slack)
            slack -= buffer->bytes - bank->used[i];
        else
            unmap_buffer(buffer);
    }
    if (needed >= SLACK_WHEN_GROWING)
        trim_idle(pool, SLACK_WHEN_GROWING);
}

bool kv_bank_fit(kv_bank_pool *pool, kv_bank *bank, const uint64_t *bytes, int count,
                 kv_error *error) {
    bool grows = false;
    bank->count = count;
    for (int i = 0; i < KV_MAX_REGIONS; i++) {
        if (i < count && bytes[i] > INT64_MAX)
            return kv_fail(error, KV_UNAVAILABLE, "a tensor is too large to address");
        bank->used[i] = i < count ? round_up(bytes[i], (uint64_t)getpagesize()) : 0;
        grows |= bank->buffers[i].bytes < bank->used[i];
    }
    if (grows)
        make_room(pool, bank);
    for (int i = 0; i < count; i++)
        if (!bank->buffers[i].bytes && !map_buffer(&bank->buffers[i], buffer_size(bank->used[i]),
                                                   bank->sharer != NULL, ++pool->serial))
            return kv_fail(error, KV_UNAVAILABLE, "can't map %" PRIu64 " bytes for a tensor: %s",
                           bytes[i], strerror(errno));
    return true;
}

void kv_bank_give_back(kv_bank_pool *pool, kv_bank *bank) {
    pthread_mutex_lock(&pool->lock);
    bank->next = pool->idle;
    pool->idle = bank;
    pthread_mutex_unlock(&pool->lock);
    trim_idle(pool, IDLE_LIMIT);
}
