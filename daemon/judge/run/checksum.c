#include "daemon/judge/run/checksum.h"

#include "daemon/judge/inputs/generate.h"
#include "kernels/tensor/bits.h"

#include <xxhash.h>

/* Where the library has it, this header makes XXH3 use the processor's widest vectors. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

kv_checksum kv_checksum_of_view(const kv_view *view) {
    kv_layout ordered = kv_layout_storage_order(&view->layout);
    return (kv_checksum){.view = {view->dtype, kv_layout_coalesce(&ordered), view->storage}};
}

kv_checksum kv_checksum_of_storage(const kv_view *view) {
    kv_layout whole = kv_layout_contiguous(&(kv_shape){1, {view->layout.storage}});
    return (kv_checksum){.view = {view->dtype, whole, view->storage}};
}

static void add_chunk(kv_checksum *checksum, int64_t chunk) {
    const kv_view *view = &checksum->view;
    int64_t end = kv_min(kv_shape_elements(&view->layout.shape), (chunk + 1) * KV_CHUNK);
    int64_t step = kv_layout_is_packed(&view->layout) ? KV_CHUNK : KV_BLOCK;
    uint64_t sum = (uint64_t)chunk, scratch[KV_BLOCK];
    for (int64_t first = chunk * KV_CHUNK; first < end; first += step) {
        int64_t count = kv_min(step, end - first);
        sum = XXH3_64bits_withSeed(kv_view_packed(view, first, count, scratch),
                                   (size_t)count * kv_dtypes[view->dtype].size, sum);
    }
    checksum->sum += sum;
}

static int64_t count_chunks(const kv_checksum *checksum) {
    return kv_divide_up(kv_shape_elements(&checksum->view.layout.shape), KV_CHUNK);
}

void kv_checksum_take(void *context, int64_t chunk) {
    kv_checksum *checksum = context;
    if (chunk >= count_chunks(checksum))
        return;
    add_chunk(checksum, chunk);
    checksum->chunks_taken++;
}

/* A kernel's last chunks are the likeliest to be in the cache still. */
static void add_chunk_from_the_end(void *checksum, int64_t chunk) {
    add_chunk(checksum, count_chunks(checksum) - 1 - chunk);
}

uint64_t kv_checksum_finish(kv_checksum *checksum, kv_executor *executor) {
    int64_t left = count_chunks(checksum) - checksum->chunks_taken;
    if (left > 0)
        executor->run(executor, left, add_chunk_from_the_end, checksum);
    checksum->chunks_taken += left;
    return checksum->sum;
}
