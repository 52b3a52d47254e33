#include "daemon/base/clock.h"

#include <string.h>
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

/* Each job has two times, and most fall in the same second as the last. */
kv_time_text kv_time_format(int64_t epoch_ms) {
    static _Thread_local kv_time_text last;
    static _Thread_local time_t last_second;
    time_t second = (time_t)(epoch_ms / 1000);
    if (second != last_second || !*last.text) {
        struct tm utc = {0};
        gmtime_r(&second, &utc);
        strftime(last.text, sizeof last.text, "%Y-%m-%dT%H:%M:%S.000Z", &utc);
        last_second = second;
    }
    kv_time_text out = last;
    char *digit = strchr(out.text, 'Z');
    for (int64_t rest = epoch_ms % 1000; rest > 0; rest /= 10)
        *--digit = (char)('0' + rest % 10);
    return out;
}
