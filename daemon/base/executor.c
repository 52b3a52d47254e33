#include "daemon/base/executor.h"

static bool run_in_order(kv_executor *self, int64_t chunks, kv_chunk_function *function,
                         void *context) {
    (void)self;
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        function(context, chunk);
    return true;
}

static bool never(kv_executor *self) {
    (void)self;
    return false;
}

static void ignore_progress(kv_executor *self, double fraction) {
    (void)self;
    (void)fraction;
}

static void ignore_idle(kv_executor *self, bool idle) {
    (void)self;
    (void)idle;
}

kv_executor *kv_serial_executor(void) {
    static kv_executor serial = {run_in_order, never, ignore_progress, ignore_idle};
    return &serial;
}
