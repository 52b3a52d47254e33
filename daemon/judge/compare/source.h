/* A case's reference, chunk by chunk, whichever kind of op or upload it comes from. */
#pragma once

#include "daemon/judge/compare/compare.h"
#include "daemon/ops/elementwise/elementwise.h"

typedef struct kv_block_reader kv_block_reader;
struct kv_block_reader {
    /* `arguments` is NULL unless the op is elementwise. False stops the chunk. */
    bool (*take)(kv_block_reader *self, const kv_reference_block *block,
                 const kv_arguments *arguments);
};

int64_t kv_reference_chunks(const kv_comparison *comparison);
void kv_reference_read(const kv_comparison *comparison, int64_t chunk, kv_block_reader *reader);

/* A block's elements of the output, packed. */
const void *kv_block_gather(const kv_view *output, const kv_reference_block *block, void *scratch);
