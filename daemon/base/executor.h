/* How a job's code spreads work over threads without knowing about them. A job runs from start to
 * end on one thread, which alone calls `run`, `report_progress` and `set_idle`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void kv_chunk_function(void *context, int64_t chunk);

typedef struct kv_executor kv_executor;
struct kv_executor {
    /* Calls `function` for each chunk in [0, chunks), in any order and on any threads, and waits.
     * Between chunks, other jobs get their turn. False if cancelled, when some may not have run. */
    bool (*run)(kv_executor *self, int64_t chunks, kv_chunk_function *function, void *context);

    /* Safe from any thread. */
    bool (*is_cancelled)(kv_executor *self);

    /* The share of the job that is done, from 0 to 1. */
    void (*report_progress)(kv_executor *self, double fraction);

    /* True around a wait for another process, so that other jobs may use the core. */
    void (*set_idle)(kv_executor *self, bool idle);
};
