#include "daemon/backend/capture.h"

#include "daemon/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void kv_capture_add(kv_capture *capture, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++, capture->total++) {
        char *half = capture->total < KV_CAPTURE_HALF ? capture->head : capture->tail;
        half[capture->total % KV_CAPTURE_HALF] = bytes[i] ? bytes[i] : '?';
    }
}

bool kv_capture_has(const kv_capture *capture, const char *text) {
    uint64_t in_head = MIN(capture->total, KV_CAPTURE_HALF);
    return memmem(capture->head, in_head, text, strlen(text)) ||
           memmem(capture->tail, MIN(capture->total - in_head, KV_CAPTURE_HALF), text,
                  strlen(text));
}

char *kv_capture_take(kv_capture *capture) {
    enum { KEPT = 2 * KV_CAPTURE_HALF, NOTE_SIZE = 64 };
    uint64_t total = capture->total, at = 0;
    if (!total)
        return NULL;
    char *text = kv_allocate(KEPT + NOTE_SIZE, 1), *end = text;
    for (; at < total && at < KV_CAPTURE_HALF; at++)
        *end++ = capture->head[at];
    if (total > KEPT) {
        end += snprintf(end, NOTE_SIZE, "\n[%" PRIu64 " bytes left out]\n", total - KEPT);
        at = total - KV_CAPTURE_HALF;
    }
    for (; at < total; at++)
        *end++ = capture->tail[at % KV_CAPTURE_HALF];
    capture->total = 0;
    return text;
}
