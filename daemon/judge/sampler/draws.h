/* A sample as the tests read it, and what each of them hands back. */
#pragma once

#include "daemon/base/executor.h"
#include "daemon/judge/sampler/law.h"

typedef struct {
    const kv_law *law;
    kv_view view;
    int64_t count;
    kv_executor *executor;

    /* Work is split by the count alone, so results don't depend on the number of threads. */
    int64_t chunk_size, chunks;
} kv_draws;

kv_draws kv_draws_make(const kv_law *law, const kv_view *view, kv_executor *executor);

/* One past a chunk's last element. */
int64_t kv_draws_chunk_end(const kv_draws *draws, int64_t chunk);

/* Reads keys from `first` on, up to KV_BLOCK of them and short of `end`. Returns how many. */
int64_t kv_draws_keys(const kv_draws *draws, int64_t first, int64_t end, int64_t *keys);

/* Calls `function` for every chunk. False if cancelled. */
bool kv_draws_scan(const kv_draws *draws, kv_chunk_function *function, void *context);

/* Lists the places, among the first `count` of a whole block, of the keys from `first` to `last`,
 * wrapping round if `last` is the smaller. Returns how many. Quick when they are few. */
int kv_select_keys(const int64_t *keys, int64_t count, int64_t first, int64_t last,
                   uint16_t *places);

void kv_sort_keys(int64_t *keys, int64_t count);

/* A test's p-value, and the diagnosis to give should that be too small. */
typedef struct {
    double p_value;
    const char *kind;
    char detail[224];
} kv_finding;

kv_finding kv_finding_make(double p_value, const char *kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

bool kv_finding_is(const kv_finding *finding, const char *kind);
