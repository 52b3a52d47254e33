/* How busy the daemon is, for /metrics. */
#pragma once

#include <stdint.h>

enum { KV_LATENCY_BUCKETS = 9 };

/* Each bucket's upper edge in seconds, included. The last is infinite. */
extern const double kv_latency_edges[KV_LATENCY_BUCKETS];

typedef struct {
    int64_t queued, running, awaiting_upload;
    uint64_t memory_reserved, memory_limit;

    /* From the moment a job could run to its verdict being on disk. Not cumulative. */
    int64_t latency_counts[KV_LATENCY_BUCKETS];
    double latency_sum_s;
} kv_load;

struct kv_jobs;

/* On the loop thread. */
kv_load kv_jobs_load(struct kv_jobs *jobs);
