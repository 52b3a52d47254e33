#include "daemon/judge/inputs/generate.h"

#include "kernels/tensor/bits.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static void repeat_element(void *storage, int64_t count, const void *element, size_t size) {
    enum { PATTERN_BYTES = 4096 };
    size_t total = (size_t)count * size, done = count > 0 ? size : 0;
    memcpy(storage, element, done);
    for (size_t run; done < total; done += run) {
        run = (size_t)kv_min(kv_min((int64_t)done, PATTERN_BYTES), (int64_t)(total - done));
        memcpy((char *)storage + done, storage, run);
    }
}

typedef struct {
    const kv_view *view;
    uint64_t element;
} filling;

/* A storage too large for the cache is written around it, which spares reading it first. Returns
 * how many elements that filled. */
static int64_t stream(const filling *work, char *start, int64_t count) {
    int64_t done = 0;
#ifdef __SSE2__
    enum { CACHED_BYTES = 12 << 20 };
    int64_t size = (int64_t)kv_dtypes[work->view->dtype].size, lanes = 16 / size;
    if (work->view->layout.storage * size < CACHED_BYTES || (uintptr_t)start % 16)
        return 0;
    __m128i pattern;
    repeat_element(&pattern, lanes, &work->element, (size_t)size);
    for (; done + lanes <= count; done += lanes)
        _mm_stream_si128((__m128i *)(start + done * size), pattern);
    _mm_sfence();
#else
    (void)work, (void)start, (void)count;
#endif
    return done;
}

static void fill_chunk(void *context, int64_t chunk) {
    const filling *work = context;
    size_t size = kv_dtypes[work->view->dtype].size;
    char *start = (char *)work->view->storage + (size_t)chunk * KV_CHUNK * size;
    int64_t count = kv_min(KV_CHUNK, work->view->layout.storage - chunk * KV_CHUNK);
    int64_t done = stream(work, start, count);
    repeat_element(start + (size_t)done * size, count - done, &work->element, size);
}

bool kv_storage_fill(const kv_view *view, uint64_t element, kv_executor *executor) {
    filling work = {view, element};
    return executor->run(executor, kv_divide_up(view->layout.storage, KV_CHUNK), fill_chunk, &work);
}
