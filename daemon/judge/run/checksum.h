/* Checksums of tensors. One is the sum of its chunks', so that a pass which has a chunk in the
 * cache anyway can take that chunk's share. */
#pragma once

#include "daemon/base/executor.h"
#include "kernels/tensor/view.h"

typedef struct {
    kv_view view; /* coalesced, in storage order */
    _Atomic uint64_t sum;
    _Atomic int64_t chunks_taken;
} kv_checksum;

/* Begins one of the view's elements, or of its whole storage. */
kv_checksum kv_checksum_of_view(const kv_view *view);
kv_checksum kv_checksum_of_storage(const kv_view *view);

/* Adds a chunk of KV_CHUNK elements, if there is one, to the kv_checksum in `context`. A pass takes
 * its chunks in any order and on any threads, but leaves no gap before its last. */
void kv_checksum_take(void *context, int64_t chunk);

/* Takes the chunks that are left. */
uint64_t kv_checksum_finish(kv_checksum *checksum, kv_executor *executor);
