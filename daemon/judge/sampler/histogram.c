#include "daemon/judge/sampler/histogram.h"

#include "daemon/base/memory.h"
#include "kernels/tensor/bits.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* Enough segments that each spans at most one binade of float64, over which a density is mild. */
enum { MAX_SEGMENTS = 4096, EDGES_PER_CHUNK = 4096 };

/* Buckets per unit of chance: narrow beside a KS statistic, which is near 1 / sqrt(n). */
static double resolution(int64_t draws) {
    return fmin(16 * sqrt((double)draws), 0x1p17);
}

static int64_t most_buckets(int64_t draws) {
    return 2 * (int64_t)resolution(draws) + MAX_SEGMENTS + 8;
}

uint64_t kv_histogram_footprint(int64_t draws) {
    return (uint64_t)most_buckets(draws) * (sizeof(kv_bucket) + 2 * sizeof(uint32_t)) +
           MAX_SEGMENTS * sizeof(struct kv_segment);
}

static void add_bucket(kv_histogram *histogram, int64_t last) {
    histogram->buckets[histogram->bucket_count++].last = last;
}

/* The last key of a piece 2^shift wide that follows `key`, cut short at the histogram's end. */
static int64_t piece_end(const kv_histogram *histogram, int64_t key, int shift) {
    uint64_t width = (uint64_t)1 << shift;
    return (uint64_t)histogram->last - (uint64_t)key <= width ? histogram->last
                                                              : key + (int64_t)width;
}

static void lay_out(kv_histogram *histogram, const kv_law *law, double buckets_per_chance) {
    uint64_t span = (uint64_t)histogram->last - (uint64_t)histogram->first;
    while (span >> histogram->segment_shift >= MAX_SEGMENTS)
        histogram->segment_shift++;
    int64_t key = histogram->first - 1;
    double before = kv_law_nominal_tail(law, key, false);
    add_bucket(histogram, key);
    for (struct kv_segment *segment = histogram->segments; key < histogram->last; segment++) {
        int shift = histogram->segment_shift;
        int64_t end = piece_end(histogram, key, shift);
        double after = fmax(kv_law_nominal_tail(law, end, false), before);
        double wanted = (after - before) * buckets_per_chance;
        for (int64_t pieces = 1; (double)pieces < wanted && shift > 0; pieces *= 2)
            shift--;
        *segment = (struct kv_segment){(int32_t)histogram->bucket_count, shift};
        while (key < end)
            add_bucket(histogram, key = piece_end(histogram, key, shift));
        before = after;
    }
    add_bucket(histogram, INT64_MAX - 1);
}

typedef struct {
    kv_histogram *histogram;
    const kv_draws *draws;
    pthread_mutex_t lock;
} filling;

static void weigh_edges(void *context, int64_t chunk) {
    filling *work = context;
    kv_bucket *buckets = work->histogram->buckets;
    int64_t end = kv_min((chunk + 1) * EDGES_PER_CHUNK, work->histogram->bucket_count);
    for (int64_t i = chunk * EDGES_PER_CHUNK; i < end; i++)
        buckets[i].chance = kv_law_tail(work->draws->law, buckets[i].last, false);
}

/* In two loops, so that no look-up waits to learn where the last count was stored. */
KV_HOT static void count_keys(kv_histogram histogram, const int64_t *keys, int64_t count,
                              uint32_t *counts) {
    int64_t buckets[KV_BLOCK];
    for (int64_t i = 0; i < count; i++)
        buckets[i] = kv_histogram_find(&histogram, keys[i]);
    for (int64_t i = 0; i < count; i++)
        counts[buckets[i]]++;
}

static void count_chunk(void *context, int64_t chunk) {
    filling *work = context;
    kv_histogram *histogram = work->histogram;
    uint32_t *counts = kv_allocate((size_t)histogram->bucket_count, sizeof *counts);
    int64_t keys[KV_BLOCK], end = kv_draws_chunk_end(work->draws, chunk);
    for (int64_t at = chunk * work->draws->chunk_size; at < end; at += KV_BLOCK)
        count_keys(*histogram, keys, kv_draws_keys(work->draws, at, end, keys), counts);
    pthread_mutex_lock(&work->lock);
    for (int64_t i = 0; i < histogram->bucket_count; i++)
        histogram->buckets[i].at_most += counts[i];
    pthread_mutex_unlock(&work->lock);
    free(counts);
}

bool kv_histogram_fill(kv_histogram *histogram, const kv_draws *draws, int64_t first,
                       int64_t last) {
    kv_bucket *buckets = kv_allocate((size_t)most_buckets(draws->count), sizeof *buckets);
    buckets[0].last = INT64_MIN;
    *histogram = (kv_histogram){.first = first,
                                .last = last,
                                .segments = kv_allocate(MAX_SEGMENTS, sizeof(struct kv_segment)),
                                .buckets = buckets + 1};
    lay_out(histogram, draws->law, resolution(draws->count));
    filling work = {histogram, draws, PTHREAD_MUTEX_INITIALIZER};
    int64_t edge_chunks = kv_divide_up(histogram->bucket_count, EDGES_PER_CHUNK);
    if (!draws->executor->run(draws->executor, edge_chunks, weigh_edges, &work) ||
        !kv_draws_scan(draws, count_chunk, &work))
        return false;
    for (int64_t i = 0; i < histogram->bucket_count; i++)
        histogram->buckets[i].at_most += histogram->buckets[i - 1].at_most;
    return true;
}

void kv_histogram_free(kv_histogram *histogram) {
    if (histogram->buckets)
        free(histogram->buckets - 1);
    free(histogram->segments);
    *histogram = (kv_histogram){0};
}

int64_t kv_histogram_count(const kv_histogram *histogram, int64_t bucket) {
    return histogram->buckets[bucket].at_most - histogram->buckets[bucket - 1].at_most;
}
