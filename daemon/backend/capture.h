/* What a plugin prints during one job: the start and the end of it, in bounded memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KV_CAPTURE_HALF = 4096 };

/* Start from all zeros. */
typedef struct {
    uint64_t total;
    char head[KV_CAPTURE_HALF];
    char tail[KV_CAPTURE_HALF]; /* a ring, for all that follows the head */
} kv_capture;

void kv_capture_add(kv_capture *capture, const char *bytes, size_t size);

/* It may miss a text that lies across the ends of the two halves. */
bool kv_capture_has(const kv_capture *capture, const char *text);

/* The text, owned by the caller, or NULL if there is none. The capture starts again. */
char *kv_capture_take(kv_capture *capture);
