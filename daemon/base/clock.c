#include "daemon/base/clock.h"

#include <stdio.h>
#include <time.h>

uint64_t kv_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

int64_t kv_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

kv_time_text kv_time_format(int64_t epoch_ms) {
    kv_time_text out;
    time_t seconds = (time_t)(epoch_ms / 1000);
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    size_t used = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &utc);
    snprintf(out.text + used, sizeof out.text - used, ".%03dZ", (int)(epoch_ms % 1000));
    return out;
}
