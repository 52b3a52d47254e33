#include "daemon/judge/sampler/anchors.h"

#include "daemon/base/memory.h"
#include "kernels/tensor/bits.h"

#include <math.h>
#include <stdlib.h>

enum { SHORT_WINDOW = 6, MAX_WINDOW = 1 << 14, SPARE_PER_CHUNK = 64 };

static const uint64_t multiplier = 0x9e3779b97f4a7c15U;

/* Every window of a small sample, one in 32 of a large one, and at most 2^19 in all. */
static int64_t spacing_for(int64_t draws) {
    return kv_max(kv_min(kv_divide_up(draws, 1 << 17), 32), kv_divide_up(draws, 1 << 19));
}

/* A quarter more than the expected number. Only a faulty sample has more, and can spare them. */
static int64_t room_for(int64_t windows, int64_t spacing) {
    return windows / spacing * 5 / 4 + SPARE_PER_CHUNK;
}

int64_t kv_anchors_limit(int64_t draws) {
    return draws ? room_for(draws, spacing_for(draws)) + (draws >> 18) * SPARE_PER_CHUNK : 0;
}

/* Long enough that no two of a sound sample's windows are likely to be equal. */
static int64_t window_for(const kv_draws *draws) {
    double needed = 2 * log((double)draws->count) + 2;
    double per_draw = fmax(-log(kv_law_collision(draws->law)), needed / MAX_WINDOW);
    return kv_min((int64_t)ceil(needed / per_draw), draws->count);
}

typedef struct {
    kv_anchors *anchors;
    const kv_draws *draws;
    uint64_t leaving_weight; /* of the draw that drops out of a window */
    int64_t room;            /* for each chunk */
    int64_t *counts;
} reading;

/* A product never carries high bits down, so fold them first. */
KV_INLINE uint64_t fold(int64_t key) {
    return (uint64_t)key ^ (uint64_t)key >> 32;
}

/* The hash of the `count` draws from `first` on. */
static uint64_t hash_draws(const kv_draws *draws, int64_t first, int64_t count) {
    uint64_t hash = 0;
    int64_t keys[KV_BLOCK];
    for (int64_t at = first; at < first + count; at += KV_BLOCK) {
        int64_t length = kv_draws_keys(draws, at, first + count, keys);
        for (int64_t i = 0; i < length; i++)
            hash = (hash + fold(keys[i])) * multiplier;
    }
    return hash;
}

/* Each of these hashes the windows from `first` on, up to a block of them, and gives how many. */

/* A continuous law's windows are so short that vectors hash each afresh sooner than one can roll.
 */
KV_HOT static int64_t hash_short_windows(const reading *work, int64_t first, int64_t end,
                                         int64_t *restrict hashes) {
    _Alignas(64) int64_t keys[KV_BLOCK + SHORT_WINDOW];
    int64_t window = work->anchors->window, count = kv_draws_keys(work->draws, first, end, keys);
    if (window > 1)
        kv_draws_keys(work->draws, first + count, first + count + window - 1, keys + count);
    memset(hashes, 0, (size_t)count * sizeof *hashes);
    for (int64_t shift = 0; shift < window; shift++)
        for (int64_t i = 0; i < count; i++)
            hashes[i] = (int64_t)(((uint64_t)hashes[i] + fold(keys[i + shift])) * multiplier);
    return count;
}

/* `partial` carries the hash of the next window without its last draw. */
KV_HOT static int64_t roll_hashes(const reading *work, int64_t first, int64_t end,
                                  uint64_t *partial, int64_t *restrict hashes) {
    int64_t leaving[KV_BLOCK], entering[KV_BLOCK], shift = work->anchors->window - 1;
    int64_t count = kv_draws_keys(work->draws, first, end, leaving);
    kv_draws_keys(work->draws, first + shift, end + shift, entering);
    uint64_t weight = work->leaving_weight, hash = *partial, dropped = 0;
    for (int64_t i = 0; i < count; i++) {
        hash = (hash + (fold(entering[i]) - dropped)) * multiplier;
        hashes[i] = (int64_t)hash;
        dropped = fold(leaving[i]) * weight;
    }
    *partial = hash - dropped;
    return count;
}

/* Picks by small hashes. A stuck value has only one hash, so that counts as small. */
KV_HOT static int pick_windows(const int64_t *hashes, int64_t count, int64_t spacing,
                               uint16_t *places) {
    int64_t ranks[KV_BLOCK];
    for (int i = 0; i < KV_BLOCK; i++)
        ranks[i] = hashes[i] == hashes[i - 1] ? 0 : hashes[i];
    return kv_select_keys(ranks, count, 0, (int64_t)(UINT64_MAX / (uint64_t)spacing), places);
}

static void read_chunk(void *context, int64_t chunk) {
    const reading *work = context;
    const kv_draws *draws = work->draws;
    int64_t window = work->anchors->window, first = chunk * draws->chunk_size, found = 0;
    int64_t end = kv_min(kv_draws_chunk_end(draws, chunk), draws->count - window + 1);
    if (first >= end)
        return;
    kv_anchor *items = work->anchors->items + chunk * work->room;
    uint64_t partial = hash_draws(draws, first, window - 1);
    int64_t previous_and_hashes[1 + KV_BLOCK] = {0}, *hashes = previous_and_hashes + 1;
    uint16_t places[KV_BLOCK];
    for (int64_t at = first; at < end; at += KV_BLOCK) {
        int64_t count = window <= SHORT_WINDOW ? hash_short_windows(work, at, end, hashes)
                                               : roll_hashes(work, at, end, &partial, hashes);
        int picked = pick_windows(hashes, count, work->anchors->spacing, places);
        for (int i = 0; i < picked && found < work->room; i++)
            items[found++] = (kv_anchor){(uint64_t)hashes[places[i]], at + places[i]};
        hashes[-1] = hashes[count - 1];
    }
    work->counts[chunk] = found;
}

bool kv_anchors_read(kv_anchors *anchors, const kv_draws *draws) {
    *anchors = (kv_anchors){.window = window_for(draws), .spacing = spacing_for(draws->count)};
    reading work = {anchors, draws, .leaving_weight = 1,
                    .room = room_for(kv_draws_chunk_end(draws, 0), anchors->spacing),
                    .counts = kv_allocate((size_t)draws->chunks, sizeof *work.counts)};
    for (int64_t i = 0; i < anchors->window; i++)
        work.leaving_weight *= multiplier;
    anchors->items = kv_reallocate(NULL, (size_t)(draws->chunks * work.room), sizeof(kv_anchor));
    bool done = kv_draws_scan(draws, read_chunk, &work);
    for (int64_t chunk = 0; chunk < draws->chunks; chunk++) {
        memmove(anchors->items + anchors->count, anchors->items + chunk * work.room,
                (size_t)work.counts[chunk] * sizeof(kv_anchor));
        anchors->count += work.counts[chunk];
    }
    free(work.counts);
    return done;
}

void kv_anchors_free(kv_anchors *anchors) {
    free(anchors->items);
    *anchors = (kv_anchors){0};
}
