/* A sample's fingerprint: hashes of short windows of draws. Windows are picked by their hash, so a
 * repeated run has the same ones wherever it lies. */
#pragma once

#include "daemon/judge/sampler/draws.h"

typedef struct {
    uint64_t hash;
    int64_t position; /* of the window's first draw */
} kv_anchor;

typedef struct {
    int64_t window;  /* draws in each, enough that equal ones are rare */
    int64_t spacing; /* the mean distance between anchors; at 1, every window is one */
    int64_t count;
    kv_anchor *items; /* by position */
} kv_anchors;

/* The most anchors that a sample of this size has. */
int64_t kv_anchors_limit(int64_t draws);

/* For at least one draw. False if cancelled. Free them either way. */
bool kv_anchors_read(kv_anchors *anchors, const kv_draws *draws);
void kv_anchors_free(kv_anchors *anchors);
