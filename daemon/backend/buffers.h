/* Memory for tensors, kept between jobs because page faults cost more than most kernels.
 *
 * Idle memory is bounded, and is given up before more is mapped, so the cache adds at most a few
 * tens of MiB to the peak that the jobs' own tensors set. */
#pragma once

#include "daemon/backend/backend.h"

enum { KV_MAX_REGIONS = KV_MAX_TENSORS };

typedef struct {
    char *base;
    uint64_t bytes;  /* 0 where there is no buffer */
    int fd;          /* a sealed memfd if shared, else -1 */
    uint64_t serial; /* never repeats, so a runner can tell a buffer that it hasn't mapped */
} kv_buffer;

/* The buffers behind one session's regions. */
typedef struct kv_bank kv_bank;
struct kv_bank {
    kv_buffer buffers[KV_MAX_REGIONS];
    uint64_t used[KV_MAX_REGIONS]; /* each region's size, in whole pages */
    int count;
    const void *sharer; /* the one plugin that may see it, or NULL for private memory */
    kv_bank *next;
};

/* Safe from any thread. */
typedef struct kv_bank_pool kv_bank_pool;
kv_bank_pool *kv_bank_pool_new(void);
void kv_bank_pool_free(kv_bank_pool *pool);

/* The idle bank that best fits these regions, or an empty one. */
kv_bank *kv_bank_take(kv_bank_pool *pool, const void *sharer, const uint64_t *bytes, int count);

/* Makes each buffer at least that large. Contents may be lost. */
bool kv_bank_fit(kv_bank_pool *pool, kv_bank *bank, const uint64_t *bytes, int count,
                 kv_error *error);

/* Unmaps its buffers, so that whoever else maps them shares nothing with their successors. */
void kv_bank_empty(kv_bank *bank);

void kv_bank_give_back(kv_bank_pool *pool, kv_bank *bank);
