/* What a bench job asks for, the times that it takes, and what it makes of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In a round, the kernel and its baseline are each called once. Fewer than 8 give no interval. */
enum { KV_FEWEST_ROUNDS = 8, KV_MOST_ROUNDS = 1000, KV_MOST_WARM_UPS = 24 };

/* Each call has a number, which chooses its inputs: the kernel's timed calls, the baseline's, and
 * then those of the warm-up. */
enum {
    KV_FIRST_BASELINE_CALL = KV_MOST_ROUNDS,
    KV_FIRST_WARM_UP_CALL = 2 * KV_MOST_ROUNDS,
    KV_BENCH_CALLS = KV_FIRST_WARM_UP_CALL + 2 * KV_MOST_WARM_UPS
};

typedef struct {
    bool wanted;
    bool warm; /* the tensors may stay in the caches */
    double budget_s;
} kv_bench;

/* One for each round. The device's are 0 where unknown. */
typedef struct {
    int count;
    uint64_t kernel_ns[KV_MOST_ROUNDS], device_ns[KV_MOST_ROUNDS];
} kv_times;

/* A median, and the interval that holds it with 99% confidence. */
typedef struct {
    double median, low, high;
} kv_median;

typedef struct {
    int calls, judged; /* 0 unless it was benched */
    bool stable, on_device;
    kv_median ns, baseline_ns, speedup; /* the last two are 0 without a baseline */
    double flops;                       /* in one call */
} kv_timing;
