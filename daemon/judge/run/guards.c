#include "daemon/judge/run/guards.h"

#include "kernels/tensor/bits.h"

/* A multiple of any vector's alignment. The canaries after a tensor run on to its region's end. */
enum { CANARY_BYTES = 1024 };

uint64_t kv_region_bytes(const kv_tensor_spec *tensor) {
    return kv_tensor_bytes(tensor) + 2 * (uint64_t)CANARY_BYTES;
}

char *kv_region_place(kv_region region, const kv_tensor_spec *tensor, kv_placement placement) {
    if (placement == KV_AGAINST_END)
        return region.base + region.bytes - kv_tensor_bytes(tensor);
    return region.base + (placement == KV_BETWEEN_CANARIES ? CANARY_BYTES : 0);
}

static char *storage_end(const kv_view *view) {
    return (char *)view->storage + (size_t)view->layout.storage * kv_dtypes[view->dtype].size;
}

void kv_canaries_set(kv_region region, const kv_view *view, uint8_t canary) {
    memset(region.base, canary, (size_t)((char *)view->storage - region.base));
    memset(storage_end(view), canary, (size_t)(region.base + region.bytes - storage_end(view)));
}

static bool is_repeated(const char *memory, size_t bytes, const void *element, size_t size) {
    return bytes == 0 ||
           (memcmp(memory, element, size) == 0 && memcmp(memory, memory + size, bytes - size) == 0);
}

kv_overrun kv_canaries_check(kv_region region, const kv_view *view, uint8_t canary) {
    const char *start = view->storage, *end = storage_end(view);
    kv_overrun overrun = {start - region.base, region.base + region.bytes - end};
    if (is_repeated(region.base, (size_t)overrun.before, &canary, 1))
        overrun.before = 0;
    if (is_repeated(end, (size_t)overrun.after, &canary, 1))
        overrun.after = 0;
    while (overrun.before > 0 && (uint8_t)start[-overrun.before] == canary)
        overrun.before--;
    while (overrun.after > 0 && (uint8_t)end[overrun.after - 1] == canary)
        overrun.after--;
    return overrun;
}

uint64_t kv_poison(kv_dtype dtype, int call) {
    static const uint64_t nans[KV_DTYPE_END] = {[KV_FLOAT64] = 0x7ffda5a5a5a5a5a5,
                                                [KV_FLOAT32] = 0x7fe5a5a5,
                                                [KV_FLOAT16] = 0x7fa5,
                                                [KV_BFLOAT16] = 0x7fe5,
                                                [KV_FLOAT8_E4M3FN] = 0xff,
                                                [KV_FLOAT8_E5M2] = 0xff};
    if (call % 2)
        return 0x5a5a5a5a5a5a5a5a;
    return kv_dtypes[dtype].is_float ? nans[dtype] : 0xa5a5a5a5a5a5a5a5;
}

/* Walks the gaps that a view leaves in its storage: one before each run of elements, and the last.
 */
typedef struct {
    kv_layout layout;
    int64_t elements, run, next_index, covered;
    int64_t start, count; /* the gap in hand */
} gaps;

static gaps gaps_of(const kv_view *view) {
    kv_layout ordered = kv_layout_storage_order(&view->layout);
    gaps walk = {.layout = kv_layout_coalesce(&ordered),
                 .elements = kv_shape_elements(&ordered.shape)};
    int last = walk.layout.shape.rank - 1;
    walk.run = walk.layout.strides[last] == 1 ? kv_max(walk.layout.shape.extents[last], 1) : 1;
    return walk;
}

static bool next_gap(gaps *walk) {
    if (walk->next_index > walk->elements)
        return false;
    int64_t end = walk->next_index < walk->elements
                      ? kv_layout_position(&walk->layout, walk->next_index)
                      : walk->layout.storage;
    walk->start = walk->covered;
    walk->count = end - walk->covered;
    walk->covered = end + walk->run;
    walk->next_index += walk->run;
    return true;
}

int64_t kv_padding_find_change(const kv_view *view, uint64_t element) {
    size_t size = kv_dtypes[view->dtype].size;
    for (gaps walk = gaps_of(view); next_gap(&walk);) {
        const char *gap = (char *)view->storage + (size_t)walk.start * size;
        if (is_repeated(gap, (size_t)walk.count * size, &element, size))
            continue;
        int64_t intact = 0;
        while (intact < walk.count - 1 && memcmp(gap + (size_t)intact * size, &element, size) == 0)
            intact++;
        return walk.start + intact;
    }
    return -1;
}

int64_t kv_padding_find_difference(const kv_view *view, const void *other) {
    size_t size = kv_dtypes[view->dtype].size;
    const char *ours = view->storage, *theirs = other;
    for (gaps walk = gaps_of(view); next_gap(&walk);)
        for (size_t at = (size_t)walk.start * size; at < (size_t)(walk.start + walk.count) * size;
             at++)
            if (ours[at] != theirs[at])
                return (int64_t)(at / size);
    return -1;
}

void kv_padding_zero(const kv_view *view) {
    size_t size = kv_dtypes[view->dtype].size;
    for (gaps walk = gaps_of(view); next_gap(&walk);)
        memset((char *)view->storage + (size_t)walk.start * size, 0, (size_t)walk.count * size);
}
