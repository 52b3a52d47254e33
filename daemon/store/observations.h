/* A case's latest passes and failures, and the status that they come to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KV_RECENT = 16 };

typedef enum { KV_PASSING, KV_FAILING, KV_FLAKY, KV_INTERMITTENT, KV_STATUS_END } kv_case_status;
extern const char *const kv_case_status_names[KV_STATUS_END];

/* Stored as it lies in memory, which is little-endian wherever tensors can be served. */
typedef struct {
    int64_t job_seq;
    uint64_t seed;
    uint32_t build; /* a hash of the backend_hash, or 0 for none */
    uint32_t failed;
} kv_observation;

/* Oldest first. */
typedef struct {
    int count;
    kv_observation items[KV_RECENT];
} kv_observations;

kv_observations kv_observations_load(const void *items, size_t size);

/* Drops the oldest if there is no room. */
void kv_observations_add(kv_observations *recent, kv_observation observation);

/* Whether the job was among them. */
bool kv_observations_remove(kv_observations *recent, int64_t job_seq);

/* These two need at least one observation. A streak is the latest ones with the same verdict. */
int kv_observations_streak(const kv_observations *recent);
kv_case_status kv_observations_status(const kv_observations *recent);
