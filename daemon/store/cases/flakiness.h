/* What a series of verdicts says of flakiness. */
#pragma once

#include "daemon/store/cases/observations.h"

/* A streak this long settles a case, whatever came before. */
enum { KV_SETTLED = 10 };

/* Each is KV_FLAKY, KV_INTERMITTENT or, where there is no such sign, KV_PASSING. */
typedef struct {
    kv_case_status in_one_run;    /* a host gave both verdicts on one seed */
    kv_case_status in_one_build;  /* a host's verdict changed, and changed back */
    kv_case_status across_builds; /* twice, the same verdict lasted for a single build */
    kv_case_status one_off;       /* a failure did so at least once, which alone proves nothing */
} kv_flakiness;

/* Of observations with the oldest first. */
kv_flakiness kv_flakiness_of(const kv_observation *items, int count);

/* How many of the latest have the same verdict. */
int kv_streak_length(const kv_observation *items, int count);

/* A change on one seed is the stronger sign. */
static inline kv_case_status kv_stronger_sign(kv_case_status a, kv_case_status b) {
    return a == KV_FLAKY || b == KV_PASSING ? a : b;
}
