/* An executor that runs everything on the caller's thread, and is never cancelled. */
#pragma once

#include "daemon/base/executor.h"

static inline bool run_chunks_in_order(kv_executor *self, int64_t chunks,
                                       kv_chunk_function *function, void *context) {
    (void)self;
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        function(context, chunk);
    return true;
}

static inline bool is_never_cancelled(kv_executor *self) {
    (void)self;
    return false;
}

static inline void ignore_progress(kv_executor *self, double fraction) {
    (void)self;
    (void)fraction;
}

static inline void ignore_idle(kv_executor *self, bool idle) {
    (void)self;
    (void)idle;
}

static inline kv_executor *serial_executor(void) {
    static kv_executor serial = {run_chunks_in_order, is_never_cancelled, ignore_progress,
                                 ignore_idle};
    return &serial;
}
