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
    uint64_t seed;
    uint32_t build; /* kv_build_number */
    uint32_t failed;
} kv_observation;

/* Oldest first. */
typedef struct {
    int count;
    kv_observation items[KV_RECENT];
} kv_observations;

kv_observations kv_observations_load(const void *items, size_t size);

/* It takes at least one observation. */
kv_case_status kv_observations_status(const kv_observations *recent);
