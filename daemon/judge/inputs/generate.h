/* A case's inputs, from its spec alone. The bytes don't depend on the host or the thread count. */
#pragma once

#include "daemon/ops/reference.h"

/* More work for each chunk of a pass, done while its elements are in the cache. */
typedef struct {
    kv_chunk_function *function;
    void *context;
} kv_chunk_hook;

/* Writes the whole storage of each input that isn't an upload; uploads must be in place already.
 * A slab of an exhaustive sweep starts at element `base`. With `hooks`, input k's follows each
 * chunk of its storage where the chunks are written once and whole, and else isn't called. False if
 * cancelled. */
bool kv_inputs_generate(const kv_operands *operands, int64_t base, kv_executor *executor,
                        const kv_chunk_hook *hooks);

/* Whether input k is changed where it would make a result undefined, and so depends on the others.
 * Any other can be generated alone. */
bool kv_may_repair(const kv_spec *spec, int k);
bool kv_input_generate(const kv_operands *operands, int k, kv_executor *executor);

/* The class behind each of up to KV_BLOCK output elements: the hardest of its inputs'. */
void kv_output_classes(const kv_operands *operands, int64_t first, int64_t step, int64_t count,
                       uint8_t *classes);

/* Sets the whole storage, padding included, to the element in the low bytes. False if cancelled. */
bool kv_storage_fill(const kv_view *view, uint64_t element, kv_executor *executor);
