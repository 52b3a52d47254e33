#include "daemon/judge/sampler/draws.h"

#include "daemon/base/text.h"
#include "kernels/tensor/bits.h"

#include <stdlib.h>

kv_draws kv_draws_make(const kv_law *law, const kv_view *view, kv_executor *executor) {
    kv_draws draws = {.law = law, .view = *view, .executor = executor};
    draws.count = kv_shape_elements(&view->layout.shape);
    draws.view.layout = kv_layout_coalesce(&view->layout);
    /* A chunk must outweigh merging its histogram, which grows with the sample. */
    draws.chunk_size = draws.count > 1 << 24 ? 1 << 20 : 1 << 18;
    draws.chunks = kv_divide_up(draws.count, draws.chunk_size);
    return draws;
}

int64_t kv_draws_chunk_end(const kv_draws *draws, int64_t chunk) {
    return kv_min((chunk + 1) * draws->chunk_size, draws->count);
}

int64_t kv_draws_keys(const kv_draws *draws, int64_t first, int64_t end, int64_t *keys) {
    int64_t count = kv_min(end - first, KV_BLOCK), scratch[KV_BLOCK];
    kv_view_prefetch(&draws->view, first + KV_BLOCK, KV_BLOCK);
    kv_law_keys(draws->law, kv_view_packed(&draws->view, first, count, scratch), count, keys);
    return count;
}

bool kv_draws_scan(const kv_draws *draws, kv_chunk_function *function, void *context) {
    return draws->executor->run(draws->executor, draws->chunks, function, context);
}

KV_HOT int kv_select_keys(const int64_t *keys, int64_t count, int64_t first, int64_t last,
                          uint16_t *places) {
    /* Offset by half their range, the distances compare as signed numbers, as vector units want. */
    uint64_t origin = (uint64_t)first + (UINT64_C(1) << 63);
    int64_t reach = (int64_t)((uint64_t)last - origin);
    int found = 0;
    for (int start = 0; start < count; start += 64) {
        uint64_t mask = 0;
        for (uint64_t bit = 0; bit < 64; bit++)
            mask |= (uint64_t)((int64_t)((uint64_t)keys[start + bit] - origin) > reach) << bit;
        mask = ~mask;
        for (mask &= UINT64_MAX >> kv_max(start + 64 - count, 0); mask; mask &= mask - 1)
            places[found++] = (uint16_t)(start + __builtin_ctzll(mask));
    }
    return found;
}

static int compare_keys(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

void kv_sort_keys(int64_t *keys, int64_t count) {
    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
}

kv_finding kv_finding_make(double p_value, const char *kind, const char *format, ...) {
    kv_finding finding = {.p_value = p_value, .kind = kind};
    va_list arguments;
    va_start(arguments, format);
    kv_text_append_list(finding.detail, sizeof finding.detail, format, arguments);
    va_end(arguments);
    return finding;
}

bool kv_finding_is(const kv_finding *finding, const char *kind) {
    return finding->kind && strcmp(finding->kind, kind) == 0;
}
