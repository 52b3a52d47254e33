#include "daemon/judge/sampler/ks.h"

#include "daemon/base/memory.h"
#include "kernels/tensor/bits.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
    const kv_law *law;
    double n;
    bool smooth; /* then the statistic is the textbook one, against the unrounded law */
} measure;

static measure measure_for(const kv_law *law, int64_t n) {
    return (measure){law, (double)n, kv_law_is_smooth(law, n)};
}

static void widen(kv_gap *gap, kv_gap other) {
    if (other.statistic > gap->statistic)
        *gap = other;
}

static void compare(kv_gap *gap, int64_t key, double share, kv_chance chance) {
    widen(gap, (kv_gap){share - chance.high, key, share, chance.high});
    widen(gap, (kv_gap){chance.low - share, key, share, chance.low});
}

/* Both sides of the step that the sample's distribution takes at a key. */
static void compare_step(const measure *how, int64_t key, int64_t below, int64_t at_most,
                         kv_gap *gap) {
    kv_chance before, after;
    if (how->smooth) {
        double chance = kv_law_unrounded(how->law, key);
        before = after = (kv_chance){chance, chance};
    } else {
        before = kv_law_tail(how->law, key - 1, false);
        after = kv_law_tail(how->law, key, false);
    }
    compare(gap, key - 1, (double)below / how->n, before);
    compare(gap, key, (double)at_most / how->n, after);
}

static kv_gap compare_sorted(const measure *how, const int64_t *keys, int64_t count,
                             int64_t below) {
    kv_gap gap = {0};
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && keys[end] == keys[first])
            end++;
        compare_step(how, keys[first], below + first, below + end, &gap);
    }
    return gap;
}

kv_gap kv_ks_measure_sorted(const kv_law *law, const int64_t *keys, int64_t count) {
    measure how = measure_for(law, count);
    return compare_sorted(&how, keys, count, 0);
}

/* The most that the gap can be within a bucket. The unrounded law lies between the bounds. */
static double gap_limit(const measure *how, const kv_bucket *bucket) {
    const kv_bucket *before = bucket - 1;
    double least = how->smooth ? before->chance.low : before->chance.high;
    double most = how->smooth ? bucket->chance.high : bucket->chance.low;
    return fmax((double)bucket->at_most / how->n - least, most - (double)before->at_most / how->n);
}

static int64_t batch_capacity(int64_t draws, kv_dtype dtype) {
    return kv_max(kv_min(draws, 1 << 19), draws / 128 * (int64_t)kv_dtypes[dtype].size);
}

/* Buckets that are opened together, in one pass over the sample. */
typedef struct {
    int64_t bucket, start; /* in the batch's keys */
    atomic_llong filled;
    kv_gap gap;
} opened_bucket;

enum { MAX_OPENED = 1 << 15, OPENED_PER_CHUNK = 64 };

typedef struct {
    const measure *how;
    const kv_draws *draws;
    const kv_histogram *histogram;
    uint16_t *slots; /* for each bucket, its place in `opened` plus 1, or 0 */
    opened_bucket *opened;
    int64_t opened_count;
    int64_t *keys, key_count;
} batch;

uint64_t kv_ks_footprint(int64_t draws, kv_dtype dtype) {
    return (uint64_t)batch_capacity(draws, dtype) * sizeof(int64_t) +
           (uint64_t)kv_min(draws, MAX_OPENED) * sizeof(opened_bucket);
}

static void collect_keys(const batch *work, const int64_t *keys, int64_t count) {
    const kv_histogram *histogram = work->histogram;
    int64_t first = histogram->buckets[work->opened[0].bucket - 1].last + 1;
    int64_t last = histogram->buckets[work->opened[work->opened_count - 1].bucket].last;
    uint16_t places[KV_BLOCK];
    int found = kv_select_keys(keys, count, first, last, places);
    for (int i = 0; i < found; i++) {
        int64_t key = keys[places[i]];
        uint16_t slot = work->slots[kv_histogram_find(histogram, key)];
        if (!slot)
            continue;
        /* A kernel's stray thread could still be writing, so the counts are not relied on. */
        opened_bucket *opened = &work->opened[slot - 1];
        int64_t place = atomic_fetch_add_explicit(&opened->filled, 1, memory_order_relaxed);
        if (place < kv_histogram_count(histogram, opened->bucket))
            work->keys[opened->start + place] = key;
    }
}

static void collect_chunk(void *context, int64_t chunk) {
    const batch *work = context;
    int64_t keys[KV_BLOCK] = {0}, end = kv_draws_chunk_end(work->draws, chunk);
    for (int64_t at = chunk * work->draws->chunk_size; at < end; at += KV_BLOCK)
        collect_keys(work, keys, kv_draws_keys(work->draws, at, end, keys));
}

static void compare_opened(void *context, int64_t chunk) {
    const batch *work = context;
    int64_t end = kv_min((chunk + 1) * OPENED_PER_CHUNK, work->opened_count);
    for (int64_t i = chunk * OPENED_PER_CHUNK; i < end; i++) {
        opened_bucket *opened = &work->opened[i];
        int64_t count = kv_histogram_count(work->histogram, opened->bucket);
        kv_sort_keys(work->keys + opened->start, count);
        opened->gap = compare_sorted(work->how, work->keys + opened->start, count,
                                     work->histogram->buckets[opened->bucket - 1].at_most);
    }
}

static void add_to_batch(batch *work, int64_t bucket) {
    work->opened[work->opened_count++] =
        (opened_bucket){.bucket = bucket, .start = work->key_count};
    work->slots[bucket] = (uint16_t)work->opened_count;
    work->key_count += kv_histogram_count(work->histogram, bucket);
}

/* Leaves the batch empty. */
static bool run_batch(batch *work, kv_gap *gap) {
    if (work->key_count == 0)
        return true;
    kv_executor *executor = work->draws->executor;
    work->keys = calloc((size_t)work->key_count, sizeof *work->keys);
    bool done = work->keys && kv_draws_scan(work->draws, collect_chunk, work) &&
                executor->run(executor, kv_divide_up(work->opened_count, OPENED_PER_CHUNK),
                              compare_opened, work);
    for (int64_t i = 0; i < work->opened_count; i++) {
        widen(gap, work->opened[i].gap);
        work->slots[work->opened[i].bucket] = 0;
    }
    free(work->keys);
    work->opened_count = work->key_count = 0;
    return done;
}

static bool search(const measure *how, const kv_draws *draws, const kv_histogram *histogram,
                   int64_t margin, kv_gap *gap);

/* For a bucket with too many draws to sort, as when a faulty kernel piles them up. */
static bool magnify(const batch *work, const kv_bucket *bucket, kv_gap *gap) {
    kv_histogram finer;
    bool done = kv_histogram_fill(&finer, work->draws, bucket[-1].last + 1, bucket->last) &&
                search(work->how, work->draws, &finer, 1, gap);
    kv_histogram_free(&finer);
    return done;
}

static bool open_bucket(batch *work, int64_t index, kv_gap *gap) {
    const kv_bucket *bucket = &work->histogram->buckets[index];
    int64_t count = kv_histogram_count(work->histogram, index);
    int64_t capacity = batch_capacity(work->draws->count, work->how->law->dtype);
    if (bucket[-1].last + 1 == bucket->last) {
        compare_step(work->how, bucket->last, bucket[-1].at_most, bucket->at_most, gap);
        return true;
    }
    if (count > capacity)
        return magnify(work, bucket, gap);
    bool full = work->key_count + count > capacity || work->opened_count == MAX_OPENED;
    if (full && !run_batch(work, gap))
        return false;
    add_to_batch(work, index);
    return true;
}

/* Leaves out `margin` buckets at each end. */
static bool search(const measure *how, const kv_draws *draws, const kv_histogram *histogram,
                   int64_t margin, kv_gap *gap) {
    const kv_bucket *buckets = histogram->buckets;
    for (int64_t i = 0; i < histogram->bucket_count; i++)
        compare(gap, buckets[i].last, (double)buckets[i].at_most / how->n, buckets[i].chance);
    batch work = {.how = how, .draws = draws, .histogram = histogram};
    work.slots = kv_allocate((size_t)histogram->bucket_count, sizeof *work.slots);
    work.opened =
        kv_reallocate(NULL, (size_t)kv_min(draws->count, MAX_OPENED), sizeof *work.opened);
    bool done = true;
    for (int64_t i = margin; done && i < histogram->bucket_count - margin; i++)
        if (kv_histogram_count(histogram, i) > 0 && gap_limit(how, &buckets[i]) > gap->statistic)
            done = open_bucket(&work, i, gap);
    done = done && run_batch(&work, gap);
    free(work.slots);
    free(work.opened);
    return done;
}

bool kv_ks_measure(const kv_draws *draws, const kv_histogram *histogram, kv_gap *gap) {
    measure how = measure_for(draws->law, draws->count);
    *gap = (kv_gap){0};
    return search(&how, draws, histogram, 0, gap);
}
