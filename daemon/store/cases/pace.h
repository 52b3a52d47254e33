/* Change points in a series of times, as pure functions. Each takes up to KV_PACE_WINDOW positive
 * times, oldest first. docs/reference/slowdowns.md states the rules and their measured rates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KV_PACE_WINDOW = 32 };

/* What a series has come to, which with its window is all that the next time needs. It starts as
 * zeros. */
typedef struct {
    int64_t usual_ns; /* it stops following the series, so that a creep can't carry it along */
    int64_t slow_ns;  /* 0 unless the series has slowed down */
    int weight;       /* how many times `usual_ns` rests on */
    int age;          /* how many times have come since the last change, up to the window */
} kv_pace;

/* Takes in the last of the times. If that shows a slowdown, gives how many of the latest times are
 * slow, which is fewer than `count`; otherwise 0. */
int kv_pace_advance(kv_pace *pace, const int64_t *ns, int count);

/* Makes a slow series' time its usual one. */
void kv_pace_accept(kv_pace *pace);

/* Whether one time is well above a baseline's, and beyond the noise of the series up to that. The
 * first needs no series, and is true wherever the second is. */
bool kv_pace_may_jump(int64_t baseline_ns, int64_t now_ns);
bool kv_pace_jumps(const int64_t *ns, int count, int64_t baseline_ns, int64_t now_ns);
