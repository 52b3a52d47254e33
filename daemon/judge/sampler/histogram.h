/* Counts of a sample's keys in narrow buckets of about equal chance. A value that is likelier than
 * a bucket has one to itself, so the counts are exact for coarse dtypes and discrete laws. */
#pragma once

#include "daemon/judge/sampler/draws.h"
#include "kernels/tensor/bits.h"

/* A bucket, and the totals up to its end. */
typedef struct {
    int64_t last; /* key */
    int64_t at_most;
    kv_chance chance;
} kv_bucket;

/* The keys from `first` to `last` are cut into equal segments, and each segment into as many equal
 * buckets as its chance calls for. One more bucket at each end takes the other keys. */
typedef struct {
    int64_t first, last;
    int segment_shift;
    struct kv_segment {
        int32_t first_bucket, bucket_shift;
    } * segments;
    int64_t bucket_count;
    kv_bucket *buckets; /* with an empty one at -1, before all keys */
} kv_histogram;

/* Memory for one histogram, and for filling it. */
uint64_t kv_histogram_footprint(int64_t draws);

/* False if cancelled. Free it either way. */
bool kv_histogram_fill(kv_histogram *histogram, const kv_draws *draws, int64_t first, int64_t last);
void kv_histogram_free(kv_histogram *histogram);

/* The number of draws in a bucket. */
int64_t kv_histogram_count(const kv_histogram *histogram, int64_t bucket);

KV_INLINE int64_t kv_histogram_find(const kv_histogram *histogram, int64_t key) {
    uint64_t offset = (uint64_t)key - (uint64_t)histogram->first;
    if (offset > (uint64_t)histogram->last - (uint64_t)histogram->first)
        return key < histogram->first ? 0 : histogram->bucket_count - 1;
    struct kv_segment segment = histogram->segments[offset >> histogram->segment_shift];
    uint64_t within = offset & (((uint64_t)1 << histogram->segment_shift) - 1);
    return segment.first_bucket + (int64_t)(within >> segment.bucket_shift);
}
